// Mistakes with registers that compiled code seems to make too, where it knows better: it reads
// what it has left undefined, and shares uniform registers between paths. So only an edit is held
// to these.
#pragma once

#include "analysis/revision.h"

namespace unkern::analysis {

/// The reads of registers that no path from the start of a kernel has written. Only general ones
/// count, and those that are known to be unset at launch.
std::vector<ir::Finding> find_unwritten(const Function& kernel);

/// The new instructions that write a register which looks dead, and which other threads of the warp
/// still need.
std::vector<ir::Finding> find_clobbered_for_others(const Function& old, const Function& fresh,
                                                   const Revision& revision);

}  // namespace unkern::analysis
