// A hash of each term, which is the same for most terms that are equal. It only steers the search:
// which operands were swapped, and which store or load is which. No proof rests on it.
#pragma once

#include "analysis/proof/values.h"

namespace unkern::proof {

using Colours = std::vector<std::uint64_t>;  // by value

/// Each round tells apart what differs one round of a loop earlier. In the first, a loop's phi is
/// known only by what it starts with.
Colours find_colours(const Values& values, unsigned rounds);

constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const std::uint64_t product = (std::rotl(a, 29) ^ b) * 0x9e3779b97f4a7c15;
  return product ^ product >> 32;
}

}  // namespace unkern::proof
