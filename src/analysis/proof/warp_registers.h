// NVIDIA's uniform registers belong to the warp. While its threads are apart, what one group writes
// there, another finds. A proof that follows one thread does not see that.
//
// So where threads may be apart, each such register that is both written and needed must have a
// twin in the other function: one that is written in the same stretches, and holds the same.
#pragma once

#include "analysis/proof/equality.h"

namespace unkern::proof {

/// That two registers hold the same somewhere.
struct TwinValues {
  Both<Value> values;
  Index at;
  ir::Register id;  // in the new function
};

/// Throws Difference for a register that has no twin.
std::vector<TwinValues> find_twin_values(const Subjects& subjects, const PairedGraph& graph,
                                         const Trace& trace, const Colours& colours,
                                         const Equality& equality);

[[noreturn]] void blame_warp_register(const Subject& fresh, Index at, ir::Register id);

}  // namespace unkern::proof
