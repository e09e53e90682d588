// A cubin's `__device__` and `__constant__` variables.
#pragma once

#include "ir/function.h"
#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::nvidia {

inline constexpr std::uint32_t kBankSize = 64 << 10;

/// Empty for a symbol that is no such variable.
std::optional<ir::Variable::Space> space_of(const EditableCubin& cubin,
                                            const elf::Model::Symbol& symbol);

/// The names of those in global memory.
std::vector<std::string> globals_of(const EditableCubin& cubin);

/// Puts it behind the others, so that none of them moves. Returns false if the cubin has it
/// already. Throws Fault.
bool add_variable(EditableCubin& cubin, const ir::Variable& variable);

}  // namespace unkern::nvidia
