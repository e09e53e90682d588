#pragma once

#include "driver/passes/code.h"

namespace unkern::passes {

/// The register of that name, such as "R2" or "vcc_lo". Throws Error.
ir::Register register_named(const ir::Machine& machine, std::string_view name);

/// For each of an operand's ranges, where it starts if its single registers get these `names`.
/// Throws Error unless the registers of a range stay consecutive.
std::vector<std::string> firsts_for(const ir::Operand& operand, std::span<const std::string> names);

/// Gives registers other names in every instruction, all at once. Throws Error, and changes
/// nothing, if an instruction uses one of them without naming it.
void rename(Code& code, const std::map<std::string, std::string>& names);

}  // namespace unkern::passes
