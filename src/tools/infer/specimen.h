// Learning a table from listings, with no oracle to ask.
//
// All that can be assumed is what holds of every table that an oracle has taught: a register or a
// number is a copy of some bits of the word, and the rest of the text depends on the other bits and
// on whether a field holds a special value, such as RZ or zero. From there:
//
//  1. placement.h finds the fields. One is proven when just one place in the word has its bits.
//  2. clusters.h takes them out. What is left of a word is its *shape*, and what is left of its
//     text a row of *pieces*. Every word of a shape that was seen can now be read.
//  3. factoring.h finds groups of bits that decide their own pieces. meetings.h lets them vary
//     freely only over values that were seen together, so what merely never varied stays fixed.
//  4. forms.h writes that down, and holds it against every line.
//
// probes.h asks for the lines that each of these steps lacks.
#pragma once

#include "target/nvidia/sass/generation.h"
#include "tools/learn/nvidia/survey.h"

namespace unkern::infer {

using isa::Sighting;
using isa::Word;

/// What is known of the architecture in advance.
struct Priors {
  explicit Priors(const std::string& arch);

  unsigned width_of(const isa::RegisterClass& registers) const;
  Word guard_bits() const { return isa::bit_range(generation.guard_shift, 4); }
  Word no_guard() const { return isa::bit_range(generation.guard_shift, 3); }
  unsigned word_size() const { return family.header.word_size; }
  bool is_probe(Word word) const;

  const sass::Generation& generation;
  learn::Family family;
  /// Words that differ in these never share a form.
  Word key_bits;
  /// A control code that no compiler writes, by which the answers to probes are known.
  Word probe_schedule;
};

/// The words of one mnemonic and one value of the key bits.
struct Key {
  std::string mnemonic;
  Word bits;

  /// IMAD.MOV, IMAD.IADD and IMAD.SHL are names for some factors. IMAD.WIDE has another opcode.
  bool has_aliases() const { return mnemonic == "IMAD" && (bits & 0x1ff) == 0x24; }
  bool has_number_for_factor() const { return (bits & 0xe00) == 0x800; }
  auto operator<=>(const Key&) const = default;
};

/// The vendor prints many of those alike.
inline bool is_nan(const isa::Token& token) {
  return token.kind == isa::TokenKind::kFloat && token.text.find("NAN") != std::string_view::npos;
}

/// A sighting, taken apart.
struct Specimen {
  /// The result points into both. Empty if the text is no instruction, or its guard is not the
  /// word's.
  static std::optional<Specimen> of(const Sighting& sighting, const Priors& priors);

  const Sighting* sighting;
  Word word;  // without the bits that only schedule it
  Key key;
  const isa::RegisterClass* guard;  // null if none is printed
  learn::Sentence tokens;           // after the guard
};

}  // namespace unkern::infer
