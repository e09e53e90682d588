#include "target/nvidia/isa/lexer.h"

#include "support/hex_digits.h"
#include "support/strings.h"
#include "target/nvidia/isa/float_text.h"

namespace unkern::isa {
namespace {

constexpr auto kNameCharacters =
    character_table("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_?$");

constexpr auto kUpper = [] {
  std::array<std::uint8_t, 256> table{};
  for (int c = 0; c < 256; ++c) table[c] = to_upper(static_cast<char>(c));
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

// Stops before a digit that would overflow.
std::optional<std::uint64_t> read_hex(std::string_view text, std::size_t& at) {
  const std::size_t first = at;
  std::uint64_t value = 0;
  for (; at < text.size() && value >> 60 == 0; ++at) {
    const unsigned digit = hex_value(text[at]);
    if (digit >= 16) break;
    value = value << 4 | digit;
  }
  return at != first ? std::optional(value) : std::nullopt;
}

// Reads a number whose first digit is at `digits`; false if it is a name such as "2D".
bool read_number(std::string_view text, std::size_t digits, Token& token) {
  const bool hex = equal_ignoring_case(text.substr(digits, 2), "0x");
  std::size_t end = hex ? digits + 2 : skip_decimal(text, digits);
  const auto integer =
      hex ? read_hex(text, end) : parse_number<std::uint64_t>(text.substr(digits, end - digits));
  if ((hex && !integer) || (end < text.size() && is_name_character(text[end]))) return false;
  token = {.text = text.substr(0, end),
           .key = kNumberKey,
           .magnitude = integer.value_or(0),
           .kind = integer ? TokenKind::kInteger : TokenKind::kFloat,
           .negative = text[0] == '-'};
  return true;
}

// Reads "0f7fc00000".
bool read_float_bits(std::string_view text, Token& token) {
  text = text.substr(0, skip(text, 0, is_name_character));
  if (!parse_float_bits(text)) return false;
  token = {.text = text, .key = kNumberKey, .kind = TokenKind::kFloat};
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

constexpr TokenKey kEmptyKey = 0xcbf29ce484222325;  // FNV-1a

constexpr TokenKey extend(TokenKey key, char c) {
  return (key ^ kUpper[static_cast<unsigned char>(c)]) * 0x100000001b3;
}

// The text in capitals, as a ShortName has it. One comparison then tells two names apart.
std::uint64_t folded(std::string_view text) {
  std::uint64_t bits = std::uint64_t{text.size()} << 56;
  for (std::size_t i = 0; i < text.size(); ++i)
    bits |= std::uint64_t{kUpper[static_cast<unsigned char>(text[i])]} << 8 * i;
  return bits;
}

bool is_named(const ShortName& name, std::uint64_t folded_text) {
  constexpr std::uint64_t kSmallLetters = 0x0020202020202020;
  return ((std::bit_cast<std::uint64_t>(name) ^ folded_text) & ~kSmallLetters) == 0;
}

// `token` is a name, whose first `letters` characters have the key `letters_key`.
void try_register(std::span<const RegisterClass> classes, std::size_t letters, TokenKey letters_key,
                  Token& token) {
  constexpr std::size_t kMostDigits = 9;
  const std::string_view digits = token.text.substr(letters);
  if (letters == 0 || letters >= sizeof(ShortName) || digits.size() > kMostDigits) return;
  const std::uint64_t name = folded(token.text.substr(0, letters));
  for (const RegisterClass& candidate : classes) {
    if (!is_named(digits.empty() ? candidate.top : candidate.prefix, name)) continue;
    std::uint64_t number = 0;
    for (const char digit : digits) {
      if (!is_digit(digit)) return;
      number = 10 * number + (digit - '0');
    }
    token.key = digits.empty() ? register_key(candidate) : ~letters_key;
    token.magnitude = number;
    token.registers = &candidate;
    token.kind = TokenKind::kRegister;
    token.top = digits.empty();
    return;
  }
}

void read_name(std::string_view text, std::span<const RegisterClass> classes, Token& token) {
  TokenKey key = extend(kEmptyKey, text[0]);
  std::size_t size = 1;
  for (; size < text.size() && is_name_character(text[size]) && !is_digit(text[size]); ++size)
    key = extend(key, text[size]);
  const std::size_t letters = size;
  const TokenKey letters_key = key;
  for (; size < text.size() && is_name_character(text[size]); ++size) key = extend(key, text[size]);
  token.text = text.substr(0, size);
  token.key = key;
  token.kind = text[0] == '.' ? TokenKind::kModifier : TokenKind::kName;
  if (token.kind == TokenKind::kName) try_register(classes, letters, letters_key, token);
}

void read_token(std::string_view text, std::span<const RegisterClass> classes, Token& token) {
  const char first = text[0];
  const char second = text.size() > 1 ? text[1] : '\0';
  if (is_digit(first) && (read_number(text, 0, token) || read_float_bits(text, token))) return;
  if (is_name_character(first) || (first == '.' && is_name_character(second)))
    return read_name(text, classes, token);
  if (first == '-' && is_digit(second) && read_number(text, 1, token)) return;
  if ((first == '-' || first == '+') && read_non_finite(text, token)) return;
  token.text = text.substr(0, 1);
  token.key = extend(kEmptyKey, first);
  token.kind = TokenKind::kPunctuation;
}

}  // namespace

TokenKey text_key(std::string_view text) {
  TokenKey key = kEmptyKey;
  for (const char c : text) key = extend(key, c);
  return key;
}

TokenKey register_key(const RegisterClass& registers) { return ~text_key(registers.prefix.view()); }

void lex(std::string_view text, std::span<const RegisterClass> classes, Spaces spaces,
         std::vector<Token>& tokens) {
  while (!text.empty()) {
    const std::size_t blanks = skip(text, 0, is_blank);
    if (blanks != 0 && spaces == Spaces::kKeep) tokens.push_back({.text = text.substr(0, blanks)});
    text.remove_prefix(blanks);
    if (text.empty()) break;
    read_token(text, classes, tokens.emplace_back());
    text.remove_prefix(tokens.back().text.size());
  }
}

}  // namespace unkern::isa
