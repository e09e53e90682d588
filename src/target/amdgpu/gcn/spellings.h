// Other ways to write what the tables spell in one way: llvm-mc's, and some of CLRX's.
#pragma once

#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {

/// The code of a modifier that is written otherwise than the look-up has it, or kNoCode.
std::uint16_t find_modifier_synonym(const Table& table, const Lookup& lookup, const Token& token);

/// The same for an operand that is no constant.
std::uint16_t find_operand_synonym(const Table& table, const Lookup& lookup, const Token& token);

/// For read_symbolic(). The table must outlive them.
PartNames names_in(const Table& table, const Lookup& lookup);

/// The type of a source that takes inline constants only, and whose look-up does not tell 16 bits
/// from 32. kNone unless the mnemonic leaves no doubt.
LiteralType type_in_mnemonic(std::string_view mnemonic, unsigned source);

/// Rewrites what is more than one token's text: a buffer's format in its older notations, `null`
/// for `off`, and modifiers that say what is not wanted, such as `noglc`. False if there is none.
bool respell(const Table& table, std::span<const std::uint32_t> forms, std::vector<Token>& tokens);

/// A vector instruction's line with CLRX's names for its encoding and its modifiers, in LLVM's.
/// Empty if it has none of them.
std::string from_clrx(std::string_view mnemonic, std::span<const Token> tokens);

/// What the processor calls an instruction that had this name on earlier ones, which llvm-mc still
/// takes. Empty if it is no such name.
std::string_view present_name(std::string_view old_name, const Processor& processor);

}  // namespace unkern::gcn
