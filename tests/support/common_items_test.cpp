#include "support/common_items.h"

#include <gtest/gtest.h>

#include <random>

namespace unkern::test {
namespace {

std::size_t most_in_common(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b) {
  std::vector<std::size_t> row(b.size() + 1);
  for (const std::uint64_t item : a) {
    const std::vector<std::size_t> above = row;
    for (std::size_t j = 0; j < b.size(); ++j)
      row[j + 1] = item == b[j] ? above[j] + 1 : std::max(row[j], above[j + 1]);
  }
  return row.back();
}

}  // namespace

TEST(CommonItems, ShortSequencesGetTheLongestMatchHoweverManyTheEdits) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::uint64_t> a(random() % 150);
    std::vector<std::uint64_t> b;
    for (std::uint64_t& item : a) {
      item = random() % 16;
      if (random() % 100 < seed) b.push_back(random() % 16);
      if (random() % 100 >= seed) b.push_back(item);
    }
    const auto pairs = common_items(a, b);
    EXPECT_EQ(pairs.size(), most_in_common(a, b)) << seed;
    for (const auto& [i, j] : pairs) EXPECT_EQ(a[i], b[j]) << seed;
  }
}

}  // namespace unkern::test
