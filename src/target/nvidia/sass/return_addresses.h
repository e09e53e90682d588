// From Volta on, a return address is a plain number that the caller moves into a register, and a
// constant may look just like it. So it is found by what becomes of it: from the callee's RET back
// to the register that it arrives in, and from the call back to the move.
#pragma once

#include "target/nvidia/sass/addresses.h"

namespace unkern::sass {

/// The indices of the instructions that have to do with calls.
struct CallSites {
  std::vector<std::size_t> calls;    // relative ones
  std::vector<std::size_t> returns;  // by a register
};

/// Adds to `found`, which has the branch targets and exits.
void find_return_addresses(const isa::Table& table, Roles& roles, const Code& code,
                           std::span<const std::uint64_t> relocated, const CallSites& sites,
                           CodeAddresses& found);

}  // namespace unkern::sass
