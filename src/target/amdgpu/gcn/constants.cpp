#include "target/amdgpu/gcn/constants.h"

#include <cmath>

#include "support/rounding.h"
#include "target/amdgpu/gcn/write.h"

namespace unkern::gcn {
namespace {

using enum LiteralType;
using FloatBits = std::array<std::uint64_t, 9>;

// In the order of kInlineFloats.
constexpr FloatBits kF16Bits = {0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000,
                                0xc000, 0x4400, 0xc400, 0x3118};
constexpr FloatBits kSplatF16Bits = {0x38003800, 0xb800b800, 0x3c003c00, 0xbc00bc00, 0x40004000,
                                     0xc000c000, 0x44004400, 0xc400c400, 0x31183118};
constexpr FloatBits kBf16Bits = {0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000,
                                 0xc000, 0x4080, 0xc080, 0x3e22};
constexpr FloatBits kF32Bits = {0x3f000000, 0xbf000000, 0x3f800000, 0xbf800000, 0x40000000,
                                0xc0000000, 0x40800000, 0xc0800000, 0x3e22f983};
constexpr FloatBits kF64Bits = {0x3fe0ULL << 48, 0xbfe0ULL << 48, 0x3ff0ULL << 48,
                                0xbff0ULL << 48, 0x4000ULL << 48, 0xc000ULL << 48,
                                0x4010ULL << 48, 0xc010ULL << 48, 0x3fc45f306dc9c882};

bool fits(std::int64_t number, unsigned bits) {
  return number >= -(std::int64_t{1} << (bits - 1)) && number < std::int64_t{1} << bits;
}

/// `number` may have the width of `Signed` with or without a sign.
template <typename Signed>
std::optional<Inline> find_inline(std::int64_t number, const FloatBits& floats) {
  if (sizeof(Signed) < 8 && !fits(number, 8 * sizeof(Signed))) return std::nullopt;
  const auto value = static_cast<Signed>(number);
  if (value >= -16 && value <= 64) return Inline{false, static_cast<int>(value)};
  for (int i = 0; i < std::ssize(floats); ++i) {
    if (floats[i] != static_cast<std::make_unsigned_t<Signed>>(value)) continue;
    return Inline{true, i == 8 && sizeof value == 8 ? 9 : i};
  }
  return std::nullopt;
}

unsigned width_of(LiteralType type) {
  if (type == kI16 || type == kF16 || type == kBf16) return 16;
  return is_wide(type) ? 64 : 32;
}

/// Whether a float that is written for such an operand becomes IEEE's half.
bool is_half(LiteralType type) {
  return type == kF16 || type == kPackedF16 || type == kSplatF16 || type == kNoInlineF16 ||
         type == kFixed16;
}

// Rounds to nearest, for a format of 16 bits.
std::optional<std::int64_t> narrowed(double value, int fraction_bits) {
  if (!std::isfinite(value)) return std::nullopt;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = value == 0 ? 1 - bias : std::max(binary_exponent(value), 1 - bias);
  const std::int64_t bits =
      static_cast<std::int64_t>(std::rint(std::ldexp(std::abs(value), fraction_bits - exponent))) +
      (std::int64_t{exponent + bias - 1} << fraction_bits);
  if (bits >> fraction_bits > 2 * bias || (bits == 0 && value != 0)) return std::nullopt;
  return bits | (std::signbit(value) ? 0x8000 : 0);
}

char* write_inline(char* out, Inline constant) {
  return constant.is_float ? write(out, kInlineFloats[constant.value].text)
                           : write_decimal(out, constant.value);
}

char* write_wrapped(char* out, Literal literal) {
  return write(write_hex(write(out, literal.size == 8 ? "lit64(" : "lit("), literal.bits), ")");
}

char* write_literal64(char* out, LiteralType type, std::uint64_t bits, bool lossless) {
  const Literal literal{bits, 8};
  if (bits >> 32 == 0) return write_wrapped(out, literal);
  if (const auto same = inline_for(type, bits))
    return lossless ? write_wrapped(out, literal) : write_inline(out, *same);
  const std::uint64_t shown = type != kWideI64 && bits << 32 == 0 ? bits >> 32 : bits;
  if (lossless && literal_for(type, shown, false) != literal) return write_wrapped(out, literal);
  return write_hex(out, shown);
}

}  // namespace

std::optional<Inline> inline_for(LiteralType type, std::int64_t number) {
  switch (type) {
    case kI16:
    case kB32:
    case kFixedAsInline:
      return find_inline<std::int32_t>(number, kF32Bits);
    case kF16:
    case kBf16:
      return find_inline<std::int16_t>(number, type == kF16 ? kF16Bits : kBf16Bits);
    case kPackedF16:
    case kPackedBf16:
      return find_inline<std::int32_t>(number, type == kPackedF16 ? kF16Bits : kBf16Bits);
    case kSplatF16:
      return find_inline<std::int32_t>(number, kSplatF16Bits);
    case kI64:
    case kF64:
    case kWideI64:
      return find_inline<std::int64_t>(number, kF64Bits);
    default:
      return std::nullopt;
  }
}

std::optional<std::int64_t> bits_of_float(LiteralType type, double value) {
  if (!std::isfinite(value)) return std::nullopt;
  if (width_of(type) == 64) return std::bit_cast<std::int64_t>(value);
  if (type == kBf16 || type == kPackedBf16) return narrowed(value, 7);
  if (is_half(type)) return narrowed(value, 10);
  const auto single = static_cast<float>(value);
  if (!std::isfinite(single) || (single == 0 && value != 0)) return std::nullopt;
  return std::bit_cast<std::uint32_t>(single);
}

bool underflows(LiteralType type, double value) {
  if (is_wide(type)) return false;
  const int fraction_bits = is_half(type) ? 10 : type == kBf16 || type == kPackedBf16 ? 7 : 23;
  const double steps = std::ldexp(std::abs(value), (is_half(type) ? 14 : 126) + fraction_bits);
  return std::rint(steps) < std::ldexp(1, fraction_bits) && steps != std::rint(steps);
}

std::optional<std::int64_t> with_sign(LiteralType type, std::int64_t bits, bool absolute,
                                      bool negated) {
  const bool is_packed = type >= kPackedF16 && type <= kNoInlineF16;
  const unsigned width = width_of(type);
  if (is_packed || width == 64 || !fits(bits, width)) return std::nullopt;
  const std::int64_t sign = std::int64_t{1} << (width - 1);
  return (bits & (absolute ? sign - 1 : 2 * sign - 1)) ^ (negated ? sign : 0);
}

std::optional<Literal> literal_for(LiteralType type, std::int64_t number, bool is_float) {
  const auto bits = static_cast<std::uint64_t>(number);
  const Literal low{bits & 0xffffffff, 4};
  const bool is_dword = !is_float && fits(number, 32);
  switch (type) {
    case kNone:
      return std::nullopt;
    case kI64:
      return is_dword ? std::optional(low) : std::nullopt;
    case kWideI64:
      if (is_float) return std::nullopt;
      return bits >> 31 == 0 ? low : Literal{bits, 8};
    // An integer that fits a dword is the upper half of a double.
    case kF64:
      return is_dword ? low : low.bits == 0 ? Literal{bits >> 32, 4} : Literal{bits, 8};
    case kFixed64:
      return Literal{is_dword ? bits << 32 : bits, 8};
    case kI16:
      return is_float || fits(number, 16) ? std::optional(low) : std::nullopt;
    default:
      if (!fits(number, width_of(type))) return std::nullopt;
      return width_of(type) == 16 ? Literal{bits & 0xffff, 4} : low;
  }
}

char* write_literal(char* out, LiteralType type, Literal literal, bool lossless) {
  const std::uint64_t bits = literal.bits;
  if (literal.size == 8) return write_literal64(out, type, bits, lossless);
  if (type == kF64 || type == kFixedAsInline) {
    const auto same = inline_for(type, type == kF64 ? bits << 32 : bits);
    if (lossless && type == kF64 && (same || bits <= 64)) return write_wrapped(out, literal);
    // llvm-mc would take the low half of a double for a float that it has printed here.
    if (lossless && same && same->is_float) return write_hex(out, bits);
    return same ? write_inline(out, *same) : write_hex(out, bits);
  }
  // LLVM prints the inline codes of such an operand too, as the same numbers.
  if (const auto same = type == kNoInlineF16 ? inline_for(kB32, bits) : std::nullopt) {
    if (lossless) return write_wrapped(out, literal);
    if (!same->is_float) return write_inline(out, *same);
  }
  const std::uint64_t low = bits & 0xffff;
  if (inline_for(type, type == kF16 || type == kBf16 ? low : bits))
    return write_wrapped(out, literal);
  if (lossless && literal_for(type, bits, false) != literal) return write_wrapped(out, literal);
  if (width_of(type) != 16) return write_hex(out, bits);
  return write_hex(out, type == kBf16 ? bits : low);
}

}  // namespace unkern::gcn
