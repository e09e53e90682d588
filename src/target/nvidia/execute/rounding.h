// The host's own arithmetic, made to round as an instruction says.

#pragma once

#include <cfenv>

#include "target/nvidia/execute/decoder.h"
#include "target/nvidia/execute/minifloat.h"

namespace unkern::execute {

inline Rounding take_rounding(Decoder& d) {
  return static_cast<Rounding>(d.one_of("RN RM RP RZ").value_or(0));
}

/// The action must throw nothing.
inline Action rounded(Decoder& d, Rounding rounding, const Action& action) {
  constexpr int kModes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
  if (rounding == Rounding::kNearest) return action;
  return Action::scalar(
      [inner = d.keep(action), mode = kModes[static_cast<int>(rounding)]](Warp& warp, Mask mask) {
        std::fesetround(mode);
        (*inner)(warp, mask);
        std::fesetround(FE_TONEAREST);
      });
}

}  // namespace unkern::execute
