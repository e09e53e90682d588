// Cuts instruction text into tokens. The learner reads the oracle with it and the assembler reads
// people with it, so both agree on what a token is.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace unkern::isa {

// Up to seven characters held in place, so that tables need no pointers and printing one is a
// single store.
struct ShortName {
  std::array<char, 7> characters{};
  std::uint8_t size = 0;

  constexpr ShortName() = default;
  constexpr explicit ShortName(std::string_view text)
      : size(static_cast<std::uint8_t>(text.copy(characters.data(), characters.size()))) {}
  constexpr std::string_view view() const { return {characters.data(), size}; }
  constexpr bool operator==(const ShortName& other) const {
    return std::bit_cast<std::uint64_t>(*this) == std::bit_cast<std::uint64_t>(other);
  }
};

struct RegisterClass {
  ShortName prefix;  // "R"
  ShortName top;     // "RZ", the name of a field of all ones; may be empty
  bool operator==(const RegisterClass&) const = default;
};

enum class TokenKind : std::uint8_t {
  kSpace,
  kPunctuation,
  kName,      // IADD3, SR_TID, 2D
  kModifier,  // .X
  kRegister,  // R4, RZ
  kInteger,   // 0x10, -0x10, 16
  kFloat,     // 0.5, 1e9, +INF, -QNAN(0x1)
};

constexpr bool is_value(TokenKind kind) { return kind >= TokenKind::kRegister; }

// Tokens with one key can stand in each other's place: the same text in any letter case, any two
// numbers, or any two registers of a class.
using TokenKey = std::uint64_t;
inline constexpr TokenKey kNumberKey = 1;
TokenKey text_key(std::string_view text);
TokenKey register_key(const RegisterClass& registers);

struct Token {
  std::string_view text;
  TokenKey key = 0;
  std::uint64_t magnitude = 0;  // of an integer, or a register's number
  const RegisterClass* registers = nullptr;
  TokenKind kind = TokenKind::kSpace;
  bool negative = false;
  bool top = false;  // the register goes by its class's top name

  std::uint64_t value() const { return negative ? -magnitude : magnitude; }
  bool is(char punctuation) const { return text.size() == 1 && text[0] == punctuation; }
  bool is_hex() const { return kind == TokenKind::kInteger && text.find_first_of("xX") <= 2; }
};

// How the vendor's tools show a value that has no name.
constexpr bool is_reserved(std::string_view text) {
  return text.find("???") != std::string_view::npos ||
         text.find("INVALID") != std::string_view::npos;
}

enum class Spaces : bool { kDrop, kKeep };

// Appends the tokens of `text`. Never fails: a stray character is punctuation that no form has.
void lex(std::string_view text, std::span<const RegisterClass> classes, Spaces spaces,
         std::vector<Token>& tokens);

}  // namespace unkern::isa
