// Cutting an instruction's line into operands and modifiers. Each gets a key, which is the same for
// all ways to write it; the packer gives the texts of a table their keys with this same code.
#pragma once

#include <bit>

#include "support/strings.h"
#include "target/amdgpu/gcn/constants.h"
#include "text/expression.h"

namespace unkern::gcn {

/// Ends the line of a word that breaks a rule on purpose.
inline constexpr std::string_view kUncheckedMark = "unchecked";

/// Whether a line is held to what llvm-mc takes. An unchecked one may break the rules of rules.h,
/// and its constants are encoded just as they are written.
enum class Checking : std::uint8_t { kChecked, kUnchecked };

/// Version 1 is older than the checks. `version` is 0 for a listing that names none.
constexpr Checking checking_of_listing(unsigned version) {
  return version == 1 ? Checking::kUnchecked : Checking::kChecked;
}

enum class TokenKind : std::uint8_t {
  kSgpr,
  kVgpr,
  kAgpr,
  kTtmp,
  kName,  // anything else, such as `vcc`, `hwreg(HW_REG_MODE)` or an expression
  kInteger,
  kFloat,
  kSetting,  // `offset:16`, `op_sel:[0,1]`, `dim:SQ_RSRC_IMG_2D`
};

/// The kind is in the top byte.
using Key = std::uint64_t;

enum class Half : std::uint8_t { kWhole, kLow, kHigh };

constexpr Key make_key(TokenKind kind, std::uint64_t rest) {
  return std::uint64_t{static_cast<std::uint8_t>(kind)} << 56 | rest << 8 >> 8;
}
constexpr Key register_key(TokenKind kind, unsigned first, unsigned count, Half half) {
  return make_key(kind, first | count << 16 | static_cast<unsigned>(half) << 24);
}
constexpr Key inline_key(Inline constant) {
  return make_key(constant.is_float ? TokenKind::kFloat : TokenKind::kInteger, constant.value);
}

constexpr TokenKind kind_of(Key key) { return static_cast<TokenKind>(key >> 56); }
constexpr bool is_register(Key key) { return kind_of(key) <= TokenKind::kTtmp; }
constexpr bool is_vector(Key key) {
  return kind_of(key) == TokenKind::kVgpr || kind_of(key) == TokenKind::kAgpr;
}
constexpr unsigned first_register(Key key) { return key & 0xffff; }
constexpr unsigned register_count(Key key) { return key >> 16 & 0xff; }
constexpr Half half_of(Key key) { return static_cast<Half>(key >> 24 & 3); }
constexpr Key without_half(Key key) { return key & ~(Key{3} << 24); }
constexpr std::int64_t integer_of(Key key) { return static_cast<std::int64_t>(key << 8) >> 8; }

inline constexpr std::uint64_t kKeyMultiplier = 0x9e3779b97f4a7c15;

/// Letter case and blanks make no difference.
constexpr Key name_key(std::string_view name) {
  std::uint64_t hash = 0;
  for (const char c : name) {
    if (!is_blank(c)) hash = (std::rotl(hash, 23) ^ to_upper(c)) * kKeyMultiplier;
  }
  return make_key(TokenKind::kName, hash >> 8);
}

struct Token {
  std::string_view text;
  std::string_view core;  // without signs, bars and wrappers; of a setting, behind the colon
  Key key = 0;
  Key name = 0;             // of a setting
  std::int64_t number = 0;  // of a float, the bits of a double; of a list, 3 bits for each item
  bool has_number = false;
  bool is_list = false;    // a setting whose value is a list of digits
  bool is_listed = false;  // an operand between brackets
  bool negated = false;
  bool absolute = false;
  bool sign_extended = false;
  std::uint8_t literal_size = 0;  // 4 in `lit(…)`, 8 in `lit64(…)`

  TokenKind kind() const { return kind_of(key); }
  bool is_plain() const { return !negated && !absolute && !sign_extended && literal_size == 0; }
};

/// Makes the token that number.
void set_number(Token& token, std::int64_t integer);
void set_number(Token& token, double real);

/// One operand or modifier. It never fails: what means nothing is a name.
Token lex_one(std::string_view text);

/// Appends what stands behind a mnemonic. As for llvm-mc, commas are as good as blanks. In an
/// image instruction, a list of registers `has_addresses` that need not follow each other.
/// `4 -1` is a difference, but two operands where it is unchecked, as it was in version 1.
/// Returns where a comma has no operand before it, or null.
const char* lex(std::string_view text, std::vector<Token>& tokens, bool has_addresses,
                Checking checking);

/// Whether it is one of those that have no number, such as `vcc_lo`, on some processor.
bool is_register_name(std::string_view name);

}  // namespace unkern::gcn
