// Following a value from register to register.
#pragma once

#include <map>
#include <set>

#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/instruction.h"
#include "target/nvidia/sass/roles.h"

namespace unkern::sass {

/// What a plain move copies: "MOV R2, R4", "MOV R2, 0x70" or "IMAD.MOV.U32 R2, RZ, RZ, 0x70".
std::optional<Instruction::Value> moved_value(const Instruction& instruction);

struct RegisterAccess {
  bool reads = false;
  bool writes = false;
};

/// What the word does with the register. A raw word does nothing.
RegisterAccess access_to(const isa::Table& table, Word word, const Instruction::Value& wanted);

/// The indices of the instructions that move a number into a register, by that number.
std::multimap<std::uint64_t, std::size_t> find_moves(const isa::Table& table, const Code& code);

/// The moves of numbers that may arrive in the first register of one of the `users`, by way of
/// copies and selections. Branches are followed, and the registers that a call preserves.
std::set<std::size_t> find_moves_into(const isa::Table& table, Roles& roles, const Code& code,
                                      std::span<const std::size_t> users);

}  // namespace unkern::sass
