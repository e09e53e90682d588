// Where instructions lie in memory.
//
// Kepler, Maxwell and Pascal put a control word before each *bundle* of 64-bit instructions. It is
// taken apart when code is read: each instruction gets its share, in the bits where later
// generations hold it themselves. So all other code sees one 128-bit word an instruction, and only
// has to ask here for its address.
#pragma once

#include <span>
#include <vector>

#include "support/bytes.h"
#include "target/nvidia/isa/word.h"

namespace unkern::sass {

using isa::Word;

inline constexpr unsigned kControlShift = 105;
/// Bits of a control word that belong to no instruction go with the first of its bundle, from here
/// on. They are clear where the control word has its marker.
inline constexpr unsigned kSpareShift = 64;

/// What an instruction's control bits say.
enum class Scheduling : std::uint8_t {
  kNone,         // Fermi leaves it all to the hardware
  kByte,         // Kepler: see kepler_control.h
  kScoreboards,  // from Maxwell: see control.h
};

struct Layout {
  unsigned word_size = sizeof(Word);
  Scheduling scheduling = Scheduling::kScoreboards;
  unsigned bundle = 0;       // instructions after each control word, a power of two less one
  unsigned first_share = 0;  // the bit of the control word at which the first one's share starts
  unsigned share_bits = 0;
  isa::Pattern marker;  // by which a control word is known, where it may be left out
  Word padding = 0;     // the instruction that fills the last bundle
  Word self_loop = 0;   // a branch to itself, where the code can have a bare tail

  bool is_wide() const { return word_size == sizeof(Word); }

  /// Code comes in multiples of this many bytes.
  std::uint64_t granule() const { return std::uint64_t{word_size} * (bundle + 1); }

  /// The offset of the instruction's own word.
  std::uint64_t address(std::size_t index) const {
    return (bundle == 0 ? index : index + index / bundle + 1) * word_size;
  }
  /// The offset that the compiler sends control to, which for the first of a bundle is its control
  /// word. That of one past the last instruction is the size of the code.
  std::uint64_t entry(std::size_t index) const {
    return index == 0 ? 0 : address(index - 1) + word_size;
  }
  /// The instruction that has this entry or address, or that the offset lies in.
  std::size_t index(std::uint64_t offset) const {
    const std::uint64_t words = offset >> std::countr_zero(word_size);
    return bundle == 0 ? words : words - ((words + bundle) >> std::countr_one(bundle));
  }
  bool is_aligned(std::uint64_t offset) const { return (offset & (word_size - 1)) == 0; }

  /// The bits that an instruction at this index can have.
  Word bits_at(std::size_t index) const;
  Layout without_control_words() const { return {word_size, Scheduling::kNone}; }
  /// This, or that if the code does not begin with a control word and need not.
  Layout for_code(Bytes code) const;

  /// Kepler's compiler ends code with a branch to itself and NOPs. Where they are a bundle of their
  /// own, the branch stands in the place of the control word. Such a *bare tail* is read as an
  /// ordinary bundle with shares of zero, and a last bundle like that is written as one.
  bool has_bare_tail(Bytes code) const;

  /// `code` is whole granules.
  std::vector<Word> unpack(Bytes code) const;
  /// Pads the last bundle.
  Buffer pack(std::span<const Word> words) const;

  /// `word` with its share of a control word.
  Word with_share(std::uint64_t word, std::uint64_t control, unsigned slot) const {
    return word |
           (Word{control >> (first_share + slot * share_bits)} & isa::bit_range(0, share_bits))
               << kControlShift;
  }

 private:
  bool is_tail(std::span<const Word> words) const;
  /// On the first word of what would otherwise be written as a bare tail.
  Word keep_control_word() const { return isa::bit(kSpareShift + isa::count_bits(spare_bits())); }
  Word spare_bits() const {
    return isa::bit_range(0, 64) & ~isa::bit_range(first_share, bundle * share_bits);
  }
};

}  // namespace unkern::sass
