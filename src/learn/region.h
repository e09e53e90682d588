#pragma once

#include <random>

#include "isa/spec.h"

namespace unkern::learn {

using isa::Word;

/// What the learner is told about a family of architectures. All else it finds out.
struct Family {
  isa::TableHeader header;
  /// The bits that may shape an instruction's text. The rest only schedule it.
  Word text_bits;
  /// Values for the scheduling bits. An opcode is learned under the first one that it accepts.
  std::vector<Word> schedules;
  /// Bits that are known to act together; saying so saves each form from finding it out.
  Word coupled_bits;
};

/// The words that one form is to cover. Its value holds their scheduling bits too.
struct Region {
  const Family* family;
  isa::Pattern pattern;

  Word free_bits() const { return family->text_bits & ~pattern.mask; }
  Word with(Word free) const { return isa::blend(pattern.value, free_bits(), free); }
};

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

  /// A word in which half of the bits are set, or a quarter, and so on.
  Word word_of_any_density() {
    Word bits = word();
    for (std::size_t thinning = below(4); thinning > 0; --thinning) bits &= word();
    return bits;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace unkern::learn
