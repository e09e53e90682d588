#include "driver/launch/numbers.h"

#include <cmath>
#include <limits>
#include <utility>

namespace unkern::launching {
namespace {

constexpr std::uint64_t ones(int count) { return (std::uint64_t{1} << count) - 1; }

/// That of the least normal number, whose spacing the subnormal ones share.
int least_exponent(FloatFormat format) { return 2 - (1 << (format.exponent - 1)); }

std::uint64_t encode_magnitude(double magnitude, FloatFormat format) {
  const std::uint64_t infinity = ones(format.exponent) << format.fraction;
  if (std::isnan(magnitude)) return infinity | std::uint64_t{1} << (format.fraction - 1);
  if (std::isinf(magnitude)) return infinity;
  const int exponent = std::max(std::ilogb(magnitude), least_exponent(format));
  const auto significand =
      static_cast<std::uint64_t>(std::nearbyint(std::ldexp(magnitude, format.fraction - exponent)));
  // The significand's leading one adds to the exponent, and so does a carry out of its rounding.
  const std::uint64_t steps = exponent - least_exponent(format);
  return std::min((steps << format.fraction) + significand, infinity);
}

}  // namespace

RawValue encode_float(double number, FloatFormat format) {
  const std::uint64_t sign = std::signbit(number) ? 1 : 0;
  RawValue value = RawValue::of(sign << (format.exponent + format.fraction) |
                                encode_magnitude(std::abs(number), format));
  value.bytes.resize(format.size());
  return value;
}

double decode_float(Bytes bytes, FloatFormat format) {
  using Limits = std::numeric_limits<double>;
  const std::uint64_t bits = decode_unsigned(bytes);
  const double sign = decode_signed(bytes) < 0 ? -1 : 1;
  const std::uint64_t exponent = bits >> format.fraction & ones(format.exponent);
  const std::uint64_t fraction = bits & ones(format.fraction);
  if (exponent == ones(format.exponent))
    return fraction == 0 ? sign * Limits::infinity() : Limits::quiet_NaN();
  const std::uint64_t leading = exponent == 0 ? 0 : 1;
  const int scale = static_cast<int>(exponent - leading) + least_exponent(format) - format.fraction;
  return sign * std::ldexp(static_cast<double>(leading << format.fraction | fraction), scale);
}

std::optional<RawValue> encode_integer(Integer number, std::size_t size) {
  if (size == 0 || size > 2 * sizeof number.bits) return std::nullopt;
  const std::uint64_t magnitude = number.is_negative ? ~number.bits << 1 : number.bits;
  if (std::cmp_greater(std::bit_width(magnitude), 8 * size)) return std::nullopt;
  RawValue value = RawValue::of(number.bits);
  value.bytes.resize(size, number.is_negative ? 0xff : 0);
  return value;
}

std::uint64_t decode_unsigned(Bytes bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof bits));
  return bits;
}

std::int64_t decode_signed(Bytes bytes) {
  const std::size_t spare = 64 - 8 * bytes.size();
  return static_cast<std::int64_t>(decode_unsigned(bytes) << spare) >> spare;
}

}  // namespace unkern::launching
