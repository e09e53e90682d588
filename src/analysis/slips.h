// Mistakes with registers that compiled code seems to make too, where it knows better: it reads
// what it has left undefined, and shares uniform registers between paths. So only an edit is held
// to these.
#pragma once

#include "analysis/revision.h"

namespace unkern::analysis {

/// The registers that some path from a kernel's launch has given a value.
struct Written {
  RegisterSet set;

  bool absorb(const Written& other) {
    const RegisterSet old = set;
    return (set |= other.set) != old;
  }
  void resume(const Written& /*at_call*/) {}
};

/// At the start of each block that is reached.
std::vector<std::optional<Written>> find_written(const Function& kernel);

/// The reads of registers that no path from the start of a kernel has written. Only general ones
/// count, and those that are known to be unset at launch.
std::vector<ir::Finding> find_unwritten(const Function& kernel);

/// The new instructions that write a register which looks dead, and which other threads of the warp
/// still need.
std::vector<ir::Finding> find_clobbered_for_others(const Function& old, const Function& fresh,
                                                   const Revision& revision);

}  // namespace unkern::analysis
