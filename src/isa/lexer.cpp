#include "isa/lexer.h"

#include "isa/strings.h"

namespace unkern::isa {
namespace {

constexpr auto kNameCharacters = [] {
  std::array<bool, 256> table{};
  for (int c = 0; c < 128; ++c) {
    const char upper = to_upper(static_cast<char>(c));
    table[c] = is_digit(upper) || (upper >= 'A' && upper <= 'Z') || c == '_' || c == '?' || c == '$';
  }
  return table;
}();

bool is_name_character(char c) { return kNameCharacters[static_cast<unsigned char>(c)]; }

template <typename Predicate>
std::size_t skip(std::string_view text, std::size_t at, Predicate wanted) {
  while (at < text.size() && wanted(text[at])) ++at;
  return at;
}

// The end of "12", "1.", "1.5" or "1.5e-09". In "12.B3" the dot is a modifier's.
std::size_t skip_decimal(std::string_view text, std::size_t at) {
  at = skip(text, at, is_digit);
  if (at < text.size() && text[at] == '.') {
    const bool modifier =
        at + 1 < text.size() && is_name_character(text[at + 1]) && !is_digit(text[at + 1]);
    if (!modifier) at = skip(text, at + 1, is_digit);
  }
  if (at + 1 < text.size() && to_upper(text[at]) == 'E') {
    const std::size_t digits = at + (text[at + 1] == '-' || text[at + 1] == '+' ? 2 : 1);
    if (const std::size_t end = skip(text, digits, is_digit); end > digits) at = end;
  }
  return at;
}

// Reads a number whose first digit is at `digits`; false if it is a name such as "2D".
bool read_number(std::string_view text, std::size_t digits, Token& token) {
  const bool hex = equal_ignoring_case(text.substr(digits, 2), "0x");
  const std::size_t end = hex ? skip(text, digits, is_name_character) : skip_decimal(text, digits);
  if (end < text.size() && is_name_character(text[end])) return false;
  const std::size_t first = digits + (hex ? 2 : 0);
  const auto integer = parse_number<std::uint64_t>(text.substr(first, end - first), hex ? 16 : 10);
  if (hex && !integer) return false;
  token = {.text = text.substr(0, end),
           .key = kNumberKey,
           .magnitude = integer.value_or(0),
           .kind = integer ? TokenKind::kInteger : TokenKind::kFloat,
           .negative = text[0] == '-'};
  return true;
}

// Reads "+INF", "-QNAN" or "+SNAN(0x1)".
bool read_non_finite(std::string_view text, Token& token) {
  std::size_t end = skip(text, 1, is_name_character);
  const std::string_view name = text.substr(1, end - 1);
  if (!equal_ignoring_case(name, "INF") && !equal_ignoring_case(name, "QNAN") &&
      !equal_ignoring_case(name, "SNAN")) {
    return false;
  }
  if (text.substr(end).starts_with('(')) end = std::min(text.find(')'), text.size() - 1) + 1;
  token = {.text = text.substr(0, end), .key = kNumberKey, .kind = TokenKind::kFloat};
  return true;
}

bool read_register(std::span<const RegisterClass> classes, Token& token) {
  for (const RegisterClass& candidate : classes) {
    const std::string_view prefix = candidate.prefix.view();
    if (equal_ignoring_case(token.text, candidate.top.view())) {
      token.top = true;
    } else if (equal_ignoring_case(token.text.substr(0, prefix.size()), prefix)) {
      const auto number = parse_number<std::uint64_t>(token.text.substr(prefix.size()));
      if (!number) continue;
      token.magnitude = *number;
    } else {
      continue;
    }
    token.kind = TokenKind::kRegister;
    token.registers = &candidate;
    token.key = register_key(candidate);
    return true;
  }
  return false;
}

Token read_token(std::string_view text, std::span<const RegisterClass> classes) {
  const char first = text[0];
  const char second = text.size() > 1 ? text[1] : '\0';
  Token token;
  if (is_digit(first) && read_number(text, 0, token)) return token;
  if (first == '-' && is_digit(second) && read_number(text, 1, token)) return token;
  if ((first == '-' || first == '+') && read_non_finite(text, token)) return token;
  if (is_name_character(first)) {
    token.text = text.substr(0, skip(text, 1, is_name_character));
    if (read_register(classes, token)) return token;
    token.kind = TokenKind::kName;
  } else if (first == '.' && is_name_character(second)) {
    token.text = text.substr(0, skip(text, 1, is_name_character));
    token.kind = TokenKind::kModifier;
  } else {
    token.text = text.substr(0, 1);
    token.kind = TokenKind::kPunctuation;
  }
  token.key = text_key(token.text);
  return token;
}

}  // namespace

TokenKey text_key(std::string_view text) {
  TokenKey key = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : text) key = (key ^ static_cast<unsigned char>(to_upper(c))) * 0x100000001b3;
  return key;
}

TokenKey register_key(const RegisterClass& registers) { return ~text_key(registers.prefix.view()); }

void lex(std::string_view text, std::span<const RegisterClass> classes, Spaces spaces,
         std::vector<Token>& tokens) {
  while (!text.empty()) {
    const std::size_t blanks = skip(text, 0, is_blank);
    if (blanks == 0) {
      tokens.push_back(read_token(text, classes));
    } else if (spaces == Spaces::kKeep) {
      tokens.push_back({.text = text.substr(0, blanks)});
    }
    text.remove_prefix(blanks != 0 ? blanks : tokens.back().text.size());
  }
}

}  // namespace unkern::isa
