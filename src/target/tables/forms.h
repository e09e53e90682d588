#pragma once

#include "target/nvidia/isa/table.h"

namespace unkern {

/// The form on one line: "IADD3 Ra, {Pb, }{-}Rb, imm_a, Rc".
std::string syntax_of(const isa::Table& table, const isa::Form& form);

/// Sorted.
std::vector<std::string_view> mnemonics_of(const isa::Table& table);

std::string describe_forms(const isa::Table& table, std::string_view mnemonic);

}  // namespace unkern
