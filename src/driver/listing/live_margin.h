// What `dis --live` says beside each line.
#pragma once

#include "analysis/liveness.h"
#include "support/text_buffer.h"

namespace unkern::listing {

/// "R0-R5 R9 P0"
void put_register_ranges(const ir::Machine& machine, const ir::RegisterSet& set, TextBuffer& out);
class LiveMargin {
 public:
  /// The function must outlive it.
  explicit LiveMargin(const ir::Function& function) : function_(function), liveness_(function) {}

  /// "12 live; free: R12-R15 P1-P6". It is quickest for offsets that rise, and lasts until the next
  /// call.
  std::string_view at(std::uint64_t offset);

  ir::RegisterSet free_at(ir::Index index);
  analysis::Liveness& liveness() { return liveness_; }

 private:
  const ir::RegisterSet& taken_at(ir::Index index);

  const ir::Function& function_;

  analysis::Liveness liveness_;
  ir::Index index_ = ir::kNowhere;      // the last that was asked for
  ir::Index first_ = 0;                 // of its block
  std::vector<ir::RegisterSet> taken_;  // in that block
  TextBuffer text_;
};

}  // namespace unkern::listing
