// What the tests of corrupt files share.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "support/bytes.h"

namespace unkern::test {

/// UNKERN_SEED picks other mutations.
inline unsigned corruption_seed() {
  const char* chosen = std::getenv("UNKERN_SEED");
  return chosen == nullptr ? 1 : std::stoul(chosen);
}

inline Buffer corrupted(Buffer bytes, std::mt19937& random) {
  for (unsigned changes = 1 + random() % 8; changes > 0; --changes) {
    // Runs of 0 and 0xff make the extreme sizes and offsets that single bytes rarely do.
    const std::size_t at = random() % bytes.size();
    const std::uint8_t values[] = {0, 0xff, static_cast<std::uint8_t>(random())};
    const std::size_t length = std::min<std::size_t>(1U << random() % 4, bytes.size() - at);
    std::fill_n(bytes.data() + at, length, values[random() % 3]);
  }
  return bytes;
}

inline void expect_text(std::string_view text) {
  EXPECT_TRUE(std::ranges::all_of(
      text, [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\t'; }));
}

}  // namespace unkern::test
