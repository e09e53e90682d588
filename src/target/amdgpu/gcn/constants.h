// Constants: which have a code of their own, and how the rest, the literals, are written.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace unkern::gcn {

/// How an operand takes a literal. The learner tries them in this order.
enum class LiteralType : std::uint8_t {
  kNone,
  kB32,
  kI16,
  kF16,
  kBf16,
  kPackedF16,
  kPackedBf16,
  kSplatF16,     // packed too, and an inline float fills both halves
  kNoInlineF16,  // packed too, and LLVM makes a literal of every number
  kI64,
  kF64,
  kWideI64,  // where a literal may have 64 bits, one of 32 is for numbers below 2^31
  // These are for operands that are always a literal, such as that of v_fmaak_f32.
  kFixed32,
  kFixed16,
  kFixed64,
  kFixedAsInline,  // written as the inline constant of its value, if there is one
};

inline constexpr std::string_view kLiteralTypeNames[] = {
    "none",          "b32", "i16", "f16",      "bf16",    "pk_f16",  "pk_bf16", "splat_f16",
    "no_inline_f16", "i64", "f64", "wide_i64", "fixed32", "fixed16", "fixed64", "fixed_as_inline"};

inline constexpr std::uint32_t kLiteralCode = 255;
inline constexpr std::uint32_t kLiteral64Code = 254;

struct Literal {
  std::uint64_t bits = 0;
  unsigned size = 0;  // in bytes

  bool operator==(const Literal&) const = default;
};

/// An inline constant: an integer from -16 to 64, or an index into kInlineFloats.
struct Inline {
  bool is_float;
  int value;
};

struct InlineFloat {
  std::string_view text;
  double value;
};

/// 1/2π is printed in two ways.
inline constexpr InlineFloat kInlineFloats[] = {{"0.5", 0.5},
                                                {"-0.5", -0.5},
                                                {"1.0", 1.0},
                                                {"-1.0", -1.0},
                                                {"2.0", 2.0},
                                                {"-2.0", -2.0},
                                                {"4.0", 4.0},
                                                {"-4.0", -4.0},
                                                {"0.15915494", 0.15915494},
                                                {"0.15915494309189532", 0.15915494309189532}};

/// Whether the operand has 64 bits.
constexpr bool is_wide(LiteralType type) {
  using enum LiteralType;
  return type == kI64 || type == kF64 || type == kWideI64 || type == kFixed64;
}

/// The inline constant that gives an operand of this type the same bits as the number.
std::optional<Inline> inline_for(LiteralType type, std::int64_t number);

inline bool is_inverse_of_two_pi(LiteralType type, Literal literal) {
  return literal.bits == (type == LiteralType::kF16 ? 0x3118 : 0x3e22f983);
}

/// The number that a float stands for in such an operand. Empty if it is out of range.
std::optional<std::int64_t> bits_of_float(LiteralType type, double value);

/// Whether a float is so small that such an operand loses more of it than by the usual rounding.
bool underflows(LiteralType type, double value);

/// The bits of a float of this type, after `|x|` and `-x`. Empty if they are no such bits.
std::optional<std::int64_t> with_sign(LiteralType type, std::int64_t bits, bool absolute,
                                      bool negated);

/// The literal for a number, as llvm-mc chooses it. Empty if it does not fit.
std::optional<Literal> literal_for(LiteralType type, std::int64_t number, bool is_float);

/// What llvm-objdump prints; or, if `lossless`, `lit(…)` with all its bits wherever that would
/// assemble to something else. Writes up to 32 characters.
char* write_literal(char* out, LiteralType type, Literal literal, bool lossless);

}  // namespace unkern::gcn
