// What `dis --live` says beside each line.
#pragma once

#include "analysis/liveness.h"
#include "support/text_buffer.h"

namespace unkern::listing {

/// "R0-R5 R9 P0"
void put_register_ranges(const analysis::Machine& machine, const analysis::RegisterSet& set,
                         TextBuffer& out);
/// The same one by one.
std::vector<std::string> register_names(const analysis::Machine& machine,
                                        const analysis::RegisterSet& set);

class LiveMargin {
 public:
  /// Both must outlive it.
  LiveMargin(const analysis::Program& program, const analysis::Graph& graph)
      : program_(program), graph_(graph), liveness_(program, graph) {}

  /// "12 live; free: R12-R15 P1-P6". It is quickest for offsets that rise, and lasts until the next
  /// call.
  std::string_view at(std::uint64_t offset);

  analysis::RegisterSet free_at(analysis::StepIndex step);
  analysis::Liveness& liveness() { return liveness_; }

 private:
  const analysis::RegisterSet& taken_at(analysis::StepIndex step);

  const analysis::Program& program_;
  const analysis::Graph& graph_;
  analysis::Liveness liveness_;
  analysis::StepIndex step_ = analysis::kNowhere;  // the last that was asked for
  analysis::StepIndex first_ = 0;                  // of its block
  std::vector<analysis::RegisterSet> taken_;       // in that block
  TextBuffer text_;
};

}  // namespace unkern::listing
