// Numbers as the bytes of a parameter, or of an array's element.
#pragma once

#include <optional>

#include <unkern/launch.h>

#include "support/bytes.h"

namespace unkern::launching {

/// An IEEE 754 format, by the widths of its fields.
struct FloatFormat {
  int exponent;
  int fraction;

  std::size_t size() const { return (1 + exponent + fraction) / 8; }
};

inline constexpr FloatFormat kHalf{5, 10};
inline constexpr FloatFormat kBfloat{8, 7};
inline constexpr FloatFormat kSingle{8, 23};
inline constexpr FloatFormat kDouble{11, 52};

/// Rounds to the nearest, and on a tie to even.
RawValue encode_float(double number, FloatFormat format);
double decode_float(Bytes bytes, FloatFormat format);

/// None unless it fits that many bytes, as a signed or as an unsigned number.
std::optional<RawValue> encode_integer(Integer number, std::size_t size);

/// Of up to eight bytes.
std::uint64_t decode_unsigned(Bytes bytes);
std::int64_t decode_signed(Bytes bytes);

}  // namespace unkern::launching
