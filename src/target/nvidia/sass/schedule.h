// Working out the control codes of the lines that have no prefix, which are called *open*.
//
// They start with the least stall of their operation and no barriers. Then each hazard that one of
// them takes part in, or lies within, is mended: with a barrier that is free, a wait on the
// consumer, or more stall just before it. Other lines change only where a hazard ends on them, or
// the open ones have no room for the stall.
#pragma once

#include "target/nvidia/sass/effects.h"

namespace unkern::sass {

struct Unsafe {
  std::size_t index;
  const char* reason;
};

/// `open` are the sorted indices of those words. Returns the ones that cannot be made safe.
std::vector<Unsafe> schedule(Effects& effects, const Layout& layout, std::uint64_t base,
                             const Surroundings& surroundings, std::span<Word> words,
                             std::span<const std::size_t> open);

}  // namespace unkern::sass
