#pragma once

#include <vector>

#include "target/nvidia/isa/stencil.h"
#include "target/nvidia/sass/codec.h"
#include "target/nvidia/sass/instruction.h"

namespace unkern::sass {

/// How the words of one shape print (see target/nvidia/isa/stencil.h).
struct Shape {
  enum class Kind : std::uint8_t {
    kRaw,
    kComplete,
    kHiddenBitsVary,  // its hidden bits must be found for each word
  };

  Word key = 0;
  // Those that are clear in the numbers of pairs and quads, or else are RZ.
  Word alignment_bits = 0;
  const isa::Form* form = nullptr;
  isa::Stencil stencil;            // from the column of the guard to the last operand
  std::uint16_t hidden_steps = 0;  // those of the hidden bits, which come right after it
  std::uint16_t longest = 0;       // no text is longer, with " ;" and without the blanks before it
  std::uint8_t bank_shift = 0;
  std::uint8_t bank_mask = 0;
  Kind kind = Kind::kRaw;
  bool is_usual = false;  // complete, and with widths that it alone decides

  isa::Stencil with_hidden_bits() const { return {stencil.first, stencil.count + hidden_steps}; }

  /// A bit for the constant bank that the word reads; that of bank 0 if it reads none.
  std::uint32_t bank_of(Word word) const {
    return 1U << (isa::low_half(word) >> bank_shift & bank_mask);
  }
};

/// The shapes met so far, in the vendor's text or in the lossless one.
class ShapeCache {
 public:
  /// The mnemonic stands this far from the start of a stencil, with the guard before it.
  static constexpr std::size_t kGuardWidth = 7;

  ShapeCache(const isa::Table& table, Codec& codec, isa::Fidelity fidelity)
      : table_(table), codec_(codec), fidelity_(fidelity) {}

  /// The result and its stencil last until the next call.
  const Shape& find(const isa::Form& form, Word word) {
    const Word key = isa::shape_of(table_, form, word) & ~kScheduleBits;
    Shape& shape = slot_for(key, &form);
    return shape.form != nullptr ? shape : add(key, form, word);
  }

  const isa::Stencils& stencils() const { return stencils_; }

 private:
  // Forms that were learned from listings may overlap, so two can have the same shape.
  Shape& slot_for(Word key, const isa::Form* form) {
    for (std::size_t i = isa::WordHash{}(key);; ++i) {
      Shape& shape = slots_[i & (slots_.size() - 1)];
      if ((shape.key == key && shape.form == form) || shape.form == nullptr) return shape;
    }
  }

  const Shape& add(Word key, const isa::Form& form, Word word);
  void make_room();
  void cut_text(const isa::Decoded& decoded, Word word, Shape& shape);
  void note_registers(const isa::Decoded& decoded, Word word, Shape& shape) const;
  bool hidden_bits_hold_for_all(const Spelling& spelling, const isa::Form& form, Word word) const;

  const isa::Table& table_;
  Codec& codec_;
  isa::Fidelity fidelity_;
  std::vector<Shape> slots_ = std::vector<Shape>(256);  // open addressing
  std::size_t count_ = 0;
  isa::Stencils stencils_;
};

}  // namespace unkern::sass
