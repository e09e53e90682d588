#pragma once

#include <set>

#include "target/nvidia/cubin/resources.h"

namespace unkern::nvidia {

using Calls = std::set<std::pair<std::size_t, std::size_t>>;

/// Gives each kernel that may reach a call which is not among the `old` ones the registers,
/// barriers and stack of its callees, as a linker would, with a note for each. Throws Error if a
/// callee needs what only a linker can give.
void fit_callees(EditableCubin& cubin, FunctionRecords& records, const Calls& old,
                 const isa::Table& table, std::vector<std::string>& notes);

}  // namespace unkern::nvidia
