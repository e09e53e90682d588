// Which instructions may have written the value that one reads, and which may read what it writes.
// Like liveness, it errs toward too many.
#pragma once

#include "analysis/blocks.h"

namespace unkern::analysis {

class DefUse {
 public:
  /// The function must outlive it.
  explicit DefUse(const Function& function);

  /// The instructions whose write to the register may reach the start of this one, in order.
  std::vector<Index> producers(Index index, Register id) const;
  /// The instructions that may read what the register holds after this one, in order.
  std::vector<Index> consumers(Index index, Register id) const;

 private:
  enum Direction : std::uint8_t { kBackward, kForward };

  std::vector<Index> search(Index from, Register id, Direction direction) const;

  const Function& function_;
  std::array<std::vector<std::vector<BlockIndex>>, 2> neighbours_;  // by direction, through calls
};

}  // namespace unkern::analysis
