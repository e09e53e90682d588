#pragma once

#include <string>

#include "isa/table.h"

namespace unkern {

/// The form on one line: "IADD3 Ra, {Pb, }{-}Rb, imm_a, Rc".
std::string syntax_of(const isa::Table& table, const isa::Form& form);

}  // namespace unkern
