#pragma once

#include "ir/call_rules.h"

namespace unkern::nvidia {

/// As ir::CallRules::address_lines.
std::string address_lines(unsigned sm, const ir::Parts& parts, std::span<const ir::Memory> memory,
                          std::size_t access, std::string_view pair);

}  // namespace unkern::nvidia
