// Register allocation, for code that has physical registers already. Those stay as they are; the
// virtual ones go where those leave room.
//
//   virtual_code   lifts the lines, and knows what they do with virtual registers
//   preservation   saves what `.preserve` blocks destroy, in new virtual registers
//   live_ranges    finds where each holds a value; physical does so for the others
//   assignment     gives each range free registers, or else borrows some, or else leaves it over
//   spiller        writes the lines for loans, and spills what is left over
//
// The last three are repeated on the new lines, until all ranges have free registers.

#pragma once

#include "ir/installer.h"

namespace unkern::transform {

/// Whether the function, whose lines are cut, has virtual registers or directives about them.
bool needs_allocation(const ir::Function& function);

struct AllocationOptions {
  std::optional<ir::Placed> old;  // the function that it replaces
  unsigned most_registers = 0;    // general ones; 0 if only the launch limits them
  bool is_finished = true;        // if not, a write may be yet to come for what is read
};

/// Assembles such a function. The lines that it adds are open. Returns, for each instruction, its
/// index among those that there were, or kNowhere.
std::vector<ir::Index> allocate(ir::Function& function, const AllocationOptions& options,
                                Faults& faults);

}  // namespace unkern::transform
