// Registers that hold nothing which a thread will read, and still are not free.
#pragma once

#include "ir/instruction.h"

namespace unkern::ir {

/// Which branches are taken to part a warp's threads. Only the first answer outlasts edits.
enum class Branches : bool { kAny, kOnValuesThatDiffer };

class Restrictions {
 public:
  /// From that instruction on, until the next call. The indices must rise.
  void withhold(Index from, const RegisterSet& set) {
    if (steps_.empty() || steps_.back().second != set) steps_.emplace_back(from, set);
  }
  RegisterSet withheld_at(Index index) const {
    const auto next = std::ranges::upper_bound(steps_, index, {}, &Step::first);
    return next == steps_.begin() ? RegisterSet() : next[-1].second;
  }

  /// For each block, the region in which a warp's threads may be apart, or kNowhere. What the
  /// warp has only once is needed throughout a region if any part of it needs it. It may be empty.
  std::vector<std::uint32_t> divergent_regions;

 private:
  using Step = std::pair<Index, RegisterSet>;

  std::vector<Step> steps_;
};

}  // namespace unkern::ir
