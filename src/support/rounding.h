// Two functions of <cmath> by way of others. With these, the command needs no shared library for
// mathematics, and loading that would take a tenth of a short run.

#pragma once

#include <cmath>
#include <cstdint>

namespace unkern {

/// As std::ilogb, for a finite number that is not zero.
inline int binary_exponent(double value) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return exponent - 1;
}

/// As std::llround: halves go away from zero.
template <typename Float>
std::int64_t round_away(Float value) {
  const auto whole = static_cast<std::int64_t>(value);
  const Float rest = value - static_cast<Float>(whole);
  return whole + (rest >= Float{0.5}) - (rest <= Float{-0.5});
}

}  // namespace unkern
