// Branches in text that has not been assembled.

#pragma once

#include <optional>

#include "target/nvidia/isa/table.h"

namespace unkern::nvidia {

/// Whether its last operand says where in the code it leads.
bool takes_target(const isa::Table& table, std::string_view mnemonic);

/// The code address that a line gives as a number. 0 is none: it is the start, whatever is there.
std::optional<std::uint64_t> numbered_target(const isa::Table& table, std::string_view text);

}  // namespace unkern::nvidia
