#pragma once

#include "target/nvidia/isa/spec.h"
#include "tools/learn/random.h"

namespace unkern::learn {

/// Each value that the bits under `mask` can have, rising.
inline std::vector<Word> values_under(Word mask) {
  std::vector<Word> values(isa::bit(isa::count_bits(mask)));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = isa::deposit(i, mask);
  return values;
}

/// What the learner is told about a family of architectures. All else it finds out.
struct Family {
  isa::TableHeader header;
  /// The bits that may shape an instruction's text. The rest only schedule it.
  Word text_bits;
  /// Values for the scheduling bits. An opcode is learned under the first one that it accepts.
  std::vector<Word> schedules;
  /// Bits that are known to act together; saying so saves each form from finding it out.
  Word coupled_bits;
  /// Bits that choose between the variants of an operation: register, immediate and so on.
  Word variant_bits;
  /// Whether an opcode may leave some of the opcode bits to its operands and modifiers.
  bool has_short_opcodes = false;

  std::uint32_t opcode_of(Word word) const {
    return static_cast<std::uint32_t>(isa::gather(word, header.opcode_bits));
  }

  /// A word with as good a chance of being legal as can be had knowing nothing of its opcode.
  Word blind_word(Random& random) const {
    const Word word = isa::blend(random.word_of_any_density(), variant_bits, random.word());
    return random.percent(90) ? word & ~coupled_bits : word;
  }
};

/// The words that one form is to cover. Its value holds their scheduling bits too.
struct Region {
  const Family* family;
  isa::Pattern pattern;

  Word free_bits() const { return family->text_bits & ~pattern.mask; }
  Word with(Word free) const { return isa::blend(pattern.value, free_bits(), free); }
};

}  // namespace unkern::learn
