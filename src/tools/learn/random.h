#pragma once

#include <random>

#include "target/nvidia/isa/word.h"

namespace unkern::learn {

using isa::Word;

/// Seeded by what is being learned and free of the library's distributions, so that a table does
/// not depend on the machine or on the order in which threads run.
class Random {
 public:
  explicit Random(Word seed) : engine_(isa::WordHash{}(seed)) {}

  Word word() {
    const Word high = engine_();
    return high << 64 | engine_();
  }
  std::size_t below(std::size_t bound) { return engine_() % bound; }
  bool percent(std::size_t chance) { return below(100) < chance; }
  template <typename Items>
  auto pick(const Items& items) {
    return items[below(items.size())];
  }

  /// A word in which half of the bits are set, or a quarter, and so on; now and then, most are.
  Word word_of_any_density() {
    Word bits = word();
    for (std::size_t thinning = below(4); thinning > 0; --thinning) bits &= word();
    return percent(15) ? ~bits : bits;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace unkern::learn
