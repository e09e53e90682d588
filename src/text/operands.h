// Between an instruction's text and its typed parts. The text has assembled, and has no prefix.

#pragma once

#include "ir/parts.h"
#include "ir/syntax.h"

namespace unkern {

ir::Parts parse_parts(const ir::Syntax& syntax, std::string_view text);
std::string print_parts(const ir::Syntax& syntax, const ir::Parts& parts);
ir::Operand parse_operand(const ir::Syntax& syntax, std::string_view text);

std::string_view guard_in(std::string_view text);
std::string_view mnemonic_in(std::string_view text);
inline std::string_view last_operand(std::string_view text) {
  return text.substr(text.find_last_of(", \t") + 1);
}

// What a target's Syntax::split is made of.

inline constexpr std::size_t kUsualMostOperands = 8;

/// Takes a word, within which brackets may hold blanks and commas, and the blanks after it.
std::string_view take_word(std::string_view& text);
bool take_separator(std::string_view& text);
/// Takes the guard too, and returns "LDG.E.64".
std::string_view take_operation(std::string_view& text);
bool starts_ignoring_case(std::string_view word, std::string_view start);
/// Makes `words` reach to the end of `word`.
void extend(std::string_view& words, std::string_view word);

}  // namespace unkern
