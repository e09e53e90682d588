// In a 64-bit word an opcode is a prefix code: one with long operands leaves them some of the
// opcode bits, and so is found under many values. Those that print the same mnemonic are joined
// again.
#pragma once

#include "tools/learn/nvidia/discovery.h"

namespace unkern::learn {

/// Takes one region for each value of the opcode bits.
std::vector<Discovery> join_short_opcodes(const std::vector<Discovery>& values, Oracle& oracle);

}  // namespace unkern::learn
