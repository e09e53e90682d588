// Where the values of registers and of the frame's slots are kept while a function is traced.
#pragma once

#include "analysis/proof/trace.h"

namespace unkern::proof {

/// A value for each *location*: the registers that either function uses, and then the slots.
using State = std::vector<Value>;
using Location = std::uint16_t;

inline constexpr std::uint32_t kWord = 4;
inline constexpr Location kNoLocation = 0xffff;

/// What the tracers of both functions agree on.
struct Layout {
  Layout(const Subjects& subjects, Slots plan, Trace& trace);

  Slots slots;
  std::array<Location, ir::RegisterSet::kSize> locations{};  // by register
  std::array<Location, ir::RegisterSet::kSize> warp_places{};
  Location first_slot;
  Location size;
  std::uint32_t frame_start;  // where the first slot lies
};

}  // namespace unkern::proof
