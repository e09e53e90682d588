// The pass that makes open instructions safe: it gives them control codes, or puts waits before
// them. What they need is the target's to say.

#pragma once

#include "ir/function.h"

namespace unkern::transform {

/// For a function that was assembled, and stays so. It does nothing if there are `faults`
/// already, and blames the lines that cannot be made safe. Returns the index that each instruction
/// had before, or kNowhere for a new one; or nothing if all are in their places.
std::vector<ir::Index> schedule(ir::Function& function, Faults& faults);

inline void open_all(ir::Function& function) {
  for (ir::Instruction& instruction : function.instructions) instruction.is_open = true;
}

}  // namespace unkern::transform
