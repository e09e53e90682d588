// What `dis --live` says beside each line.
#pragma once

#include "analysis/liveness.h"

namespace unkern::listing {

/// "R0-R5 R9 P0"
std::string register_ranges(const analysis::Machine& machine, const analysis::RegisterSet& set);

class LiveMargin {
 public:
  /// Both must outlive it.
  LiveMargin(const analysis::Program& program, const analysis::Graph& graph)
      : program_(program), graph_(graph), liveness_(program, graph) {}

  /// "12 live; free: R12-R15 P1-P6". It is quickest for offsets that rise.
  std::string at(std::uint64_t offset);

 private:
  const analysis::Program& program_;
  const analysis::Graph& graph_;
  analysis::Liveness liveness_;
  analysis::BlockIndex block_ = analysis::kNowhere;
  std::vector<analysis::RegisterSet> taken_;  // in that block
};

}  // namespace unkern::listing
