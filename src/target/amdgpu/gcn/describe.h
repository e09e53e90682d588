// A table in words, for `forms` and for the assembler's errors.
#pragma once

#include "target/amdgpu/gcn/matcher.h"

namespace unkern::gcn {

/// Sorted, and without suffixes. Of a dual instruction, each half.
std::vector<std::string_view> mnemonics_of(const Table& table);
std::size_t count_forms(const Table& table);

/// The syntax of each form, and which bits say what. Throws Error, with the nearest names, if there
/// is no such mnemonic.
std::string describe_forms(const Table& table, std::string_view mnemonic);

// These throw Fault.

/// For a line that has no form to try.
[[noreturn]] void blame_mnemonic(const Table& table, Wave wave, std::string_view mnemonic,
                                 std::span<const Token> tokens);
[[noreturn]] void blame_miss(const Table& table, std::string_view line, std::string_view mnemonic,
                             std::span<const Token> tokens, const Miss& miss);

}  // namespace unkern::gcn
