#include "editable/spelling.h"

#include <array>

#include "isa/strings.h"

namespace unkern::editable {
namespace {

constexpr std::size_t kUsualMost = 8;  // of operands

constexpr auto kMayPartWords = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c : std::string_view("[](){},; \t\r")) table[c] = true;
  return table;
}();

// Takes a word, within which brackets may hold blanks and commas, and the blanks after it.
std::string_view take_word(std::string_view& text) {
  std::size_t size = 0;
  for (int depth = 0; size < text.size(); ++size) {
    const char c = text[size];
    if (!kMayPartWords[static_cast<unsigned char>(c)]) continue;
    depth += (c == '[' || c == '(' || c == '{') - (c == ']' || c == ')' || c == '}');
    if (depth <= 0 && (c == ',' || c == ';' || isa::is_blank(c))) break;
  }
  const std::string_view word = text.substr(0, size);
  text = isa::trim(text.substr(size));
  return word;
}

bool take_separator(std::string_view& text) {
  if (!text.starts_with(',') && !text.starts_with(';')) return false;
  text = isa::trim(text.substr(1));
  return true;
}

// "LDG.E.64"
std::string_view take_operation(std::string_view& text) {
  if (text.starts_with('@')) take_word(text);
  return take_word(text);
}

bool starts_ignoring_case(std::string_view word, std::string_view start) {
  return isa::equal_ignoring_case(word.substr(0, start.size()), start);
}

void extend(std::string_view& operand, std::string_view word) {
  operand = {operand.data(), word.data() + word.size()};
}

}  // namespace

std::string_view guard_in(std::string_view text) {
  return text.starts_with('@') ? take_word(text).substr(1) : std::string_view();
}

std::string_view mnemonic_in(std::string_view text) {
  const std::string_view operation = take_operation(text);
  return operation.substr(0, operation.find('.', 1));
}

// Commas part most operands, and blanks those of `RET.REL R20 0x0`, but not `c[0x0] [0x8]`.
Parts nvidia_parts(std::string_view text) {
  const std::size_t mnemonic_size = mnemonic_in(text).size();
  Parts parts{.modifiers = isa::split(take_operation(text).substr(mnemonic_size), '.')};
  parts.operands.reserve(kUsualMost);
  for (bool follows_word = false; !text.empty(); follows_word = !take_separator(text)) {
    const std::string_view word = take_word(text);
    if (starts_ignoring_case(word, "bits[") || starts_ignoring_case(word, "reloc(")) break;
    if (follows_word && word.starts_with('[')) {
      extend(parts.operands.back(), word);
    } else if (!word.empty()) {
      parts.operands.push_back(word);
    }
  }
  return parts;
}

// An operand comes first or next to a comma, and has no colon outside its brackets. Counters, as in
// `s_waitcnt vmcnt(0) lgkmcnt(0)`, make up one operand.
Parts amd_parts(std::string_view text) {
  take_operation(text);
  Parts parts;
  parts.operands.reserve(kUsualMost);
  for (bool is_due = true; !text.empty();) {
    const std::string_view word = take_word(text);
    const bool has_comma = take_separator(text);
    const bool has_value = word.find(':') < word.find_first_of("[(");
    const bool may_be_operand = !has_value && word != "gds" && !word.starts_with("bits[");
    const bool continues =
        (word.ends_with(')') || word == "|" || word == "&") && !parts.operands.empty();
    if (word == "::") {
      parts.modifiers.push_back(take_word(text));
    } else if (may_be_operand && (is_due || has_comma)) {
      parts.operands.push_back(word);
    } else if (may_be_operand && continues) {
      extend(parts.operands.back(), word);
    } else {
      parts.modifiers.push_back(word);
    }
    is_due = has_comma || word == "::";
  }
  return parts;
}

}  // namespace unkern::editable
