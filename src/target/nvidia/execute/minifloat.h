// Floats of 4 to 32 bits, by way of doubles, which hold all of them exactly.

#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "target/nvidia/execute/lanes.h"

namespace unkern::execute {

/// In the order of the modifiers RN, RM, RP and RZ.
enum class Rounding : u8 { kNearest, kDown, kUp, kTowardZero };

struct Format {
  enum Specials : u8 { kInfinityAndNan, kOnlyNan, kNone };

  u8 exponent_bits;
  u8 fraction_bits;
  Specials specials = kInfinityAndNan;

  constexpr u32 sign() const { return 1U << (exponent_bits + fraction_bits); }
  constexpr int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  constexpr u32 largest() const {
    return specials == kInfinityAndNan ? sign() - (1U << fraction_bits) - 1
                                       : sign() - (specials == kOnlyNan ? 2 : 1);
  }
};

inline constexpr Format kSingle{8, 23};
inline constexpr Format kHalf{5, 10};
inline constexpr Format kBfloat{8, 7};
inline constexpr Format kTf32{8, 10};  // in its low 19 bits; a register has them at the top
inline constexpr Format kE4m3{4, 3, Format::kOnlyNan};
inline constexpr Format kE5m2{5, 2};
inline constexpr Format kE2m3{2, 3, Format::kNone};
inline constexpr Format kE3m2{3, 2, Format::kNone};
inline constexpr Format kE2m1{2, 1, Format::kNone};

inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<u64>(1023 + exponent) << 52);
}

/// Bits above the sign are ignored.
inline double decode_float(Format format, u32 bits) {
  const u32 magnitude = bits & (format.sign() - 1);
  const u32 above_least = std::max(magnitude >> format.fraction_bits, 1U) - 1;
  double value =
      static_cast<s32>(magnitude - (above_least << format.fraction_bits)) *
      power_of_two(static_cast<int>(above_least) + format.least_exponent() - format.fraction_bits);
  const bool is_infinite =
      format.specials == Format::kInfinityAndNan && magnitude == format.largest() + 1;
  value = magnitude > format.largest() ? std::numeric_limits<double>::quiet_NaN() : value;
  value = is_infinite ? std::numeric_limits<double>::infinity() : value;
  return (bits & format.sign()) != 0 ? -value : value;
}

template <typename Float>
Float round_to_integer(Float value, Rounding rounding) {
  const Float nearest = std::nearbyint(value);
  const bool goes_down =
      rounding == Rounding::kDown || (rounding == Rounding::kTowardZero && value > 0);
  const bool goes_up =
      rounding == Rounding::kUp || (rounding == Rounding::kTowardZero && value < 0);
  return std::copysign(nearest + (goes_up && nearest < value     ? Float{1}
                                  : goes_down && nearest > value ? Float{-1}
                                                                 : Float{0}),
                       value);
}

/// A NaN becomes all ones but the sign. With `saturates`, infinity becomes the largest number.
inline u32 encode_float(Format format, double value, Rounding rounding, bool saturates) {
  const u32 high = std::bit_cast<u64>(value) >> 32;
  const bool is_negative = high >> 31 != 0;
  const double bounded = std::copysign(std::min(0x1p129, std::abs(value)), value);
  const int exponent =
      std::clamp(static_cast<int>(high >> 20 & 0x7ff) - 1023, format.least_exponent(), 129);
  const double steps =
      round_to_integer(bounded * power_of_two(format.fraction_bits - exponent), rounding);
  const u32 magnitude =
      (static_cast<u32>(exponent - format.least_exponent()) << format.fraction_bits) +
      static_cast<s32>(std::abs(steps));
  const bool may_overflow = rounding == Rounding::kNearest ||
                            rounding == (is_negative ? Rounding::kDown : Rounding::kUp) ||
                            std::abs(value) > std::numeric_limits<double>::max();
  const u32 most =
      format.largest() + (may_overflow && !saturates && format.specials != Format::kNone ? 1 : 0);
  return value != value ? format.sign() - 1
                        : std::min(magnitude, most) | (is_negative ? format.sign() : 0);
}

/// The sum, made odd if it is not exact. Rounding that to fewer bits is as good as rounding once.
inline double add_to_odd(double a, double b) {
  const double sum = a + b;
  const double taken = sum - a;
  const double error = (a - (sum - taken)) + (b - taken);
  const u64 bits = std::bit_cast<u64>(sum);
  const u64 is_inward = (bits ^ std::bit_cast<u64>(error)) >> 63;
  return std::abs(error) > 0 ? std::bit_cast<double>((bits - is_inward) | 1) : sum;
}

inline constexpr u32 kCanonicalNan = 0x7fffffff;

inline u32 canonical(float value) {
  return value != value ? kCanonicalNan : std::bit_cast<u32>(value);
}

inline float flushed(float value) {
  return std::abs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0F, value) : value;
}

/// To between 0 and 1. A NaN becomes 0.
template <typename Float>
Float saturated(Float value) {
  return value > 0 ? std::min(value, Float{1}) : 0;
}

/// A NaN loses, and -0 is less than 0.
template <typename Float>
Float least_or_most(Float a, Float b, bool wants_least) {
  const bool is_less = a < b || (a == b && std::copysign(Float{1}, a) < 0);
  return std::isnan(b) ? a : std::isnan(a) ? b : is_less == wants_least ? a : b;
}

}  // namespace unkern::execute
