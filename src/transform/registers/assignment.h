// Choosing registers for live ranges, one range after another.

#pragma once

#include "transform/registers/live_ranges.h"
#include "transform/registers/physical.h"

namespace unkern::transform {

/// Registers that the code needs, and that a range has for an interval while they lie elsewhere.
struct Loan {
  const LiveRange* range;
  Interval interval;
  ir::Register first;
  ir::RegisterSet saved;  // those of them that hold something
  bool is_of_all_lanes;

  std::array<Index, 2> ends() const { return {interval.first, interval.end - 1}; }
};

struct Assignment {
  std::vector<Loan> loans;
  std::vector<const LiveRange*> left_over;
};

enum class Order : bool {
  kPacked,        // takes the fewest registers
  kDearestFirst,  // leaves over those that cost least to spill
};

/// Gives the mentions of each range registers among `allowed`, and among `owned` if it can. Loans
/// are made only in the order of the dearest.
Assignment assign(VirtualCode& code, std::span<const LiveRange> ranges, PhysicalRegisters& physical,
                  const ir::RegisterSet& owned, const ir::RegisterSet& allowed, Order order);

}  // namespace unkern::transform
