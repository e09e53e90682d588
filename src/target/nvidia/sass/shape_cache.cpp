#include "target/nvidia/sass/shape_cache.h"

#include <algorithm>
#include <utility>

#include "support/hex_digits.h"

namespace unkern::sass {
namespace {

using isa::TokenKind;

// Words that no compiler wrote have a shape each. Past this many slots, the cache starts afresh.
constexpr std::size_t kMostSlots = 1 << 18;
constexpr std::size_t kSlotsPerShape = 4;

std::size_t longest_text(const isa::Field& field) {
  if (isa::is_float(field.notation) || field.relative) return isa::kMaxFieldText;
  if (field.notation == isa::Notation::kRegister)
    return field.registers.prefix.size + (field.places > 99 ? 3 : field.places > 9 ? 2 : 1);
  return std::string_view("-0x").size() +
         (field.bias == 0 || field.is_signed() ? hex_digits(field.places, 1) : 16);
}

}  // namespace

void ShapeCache::make_room() {
  if (++count_ * kSlotsPerShape <= slots_.size()) return;
  const std::size_t size = std::min(2 * slots_.size(), kMostSlots);
  const std::vector<Shape> old = std::exchange(slots_, std::vector<Shape>(size));
  if (old.size() == kMostSlots) {
    count_ = 1;
    return stencils_.clear();
  }
  for (const Shape& shape : old) {
    if (shape.form != nullptr) slot_for(shape.key, shape.form) = shape;
  }
}

const Shape& ShapeCache::add(Word key, const isa::Form& form, Word word) {
  make_room();
  Shape shape{.key = key, .form = &form};
  if (fidelity_ == isa::Fidelity::kVendor) {
    if (const auto decoded = isa::decode(table_, word)) {
      cut_text(*decoded, word, shape);
      shape.kind = Shape::Kind::kComplete;
    }
  } else if (const auto spelling = codec_.spell(word, 0)) {
    cut_text(spelling->decoded, word, shape);
    const bool complete = hidden_bits_hold_for_all(*spelling, form, word);
    if (complete) stencils_.add_text(spelling->hidden_bits);
    shape.hidden_steps = stencils_.finish().count;
    shape.kind = complete ? Shape::Kind::kComplete : Shape::Kind::kHiddenBitsVary;
    shape.is_usual = complete;
    note_registers(spelling->decoded, word, shape);
  }
  return slot_for(key, &form) = shape;
}

void ShapeCache::note_registers(const isa::Decoded& decoded, Word word, Shape& shape) const {
  const isa::Form& form = *shape.form;
  const auto note = [&](const Registers& registers) {
    shape.alignment_bits |= registers.alignment_bits();
  };
  for_each_register(table_, form, word, note, Tops::kVisit);
  shape.alignment_bits &= ~isa::special_fields(table_, form, word);
  for (const isa::RegisterUse& use : table_.get(form.uses))
    shape.is_usual &= (use.bits & form.field_bits) == 0;

  const isa::Field* bank = bank_field(table_, decoded);
  if (bank == nullptr || bank->run_count != 1 || bank->places > 31 ||
      isa::high_half(bank->mask) != 0)
    return;
  shape.bank_shift = bank->runs[0].first;
  shape.bank_mask = bank->places;
}

// Predicates have one digit, so the guard is equally wide in all words of a shape.
void ShapeCache::cut_text(const isa::Decoded& decoded, Word word, Shape& shape) {
  const std::string text = isa::render(table_, decoded, word, 0, fidelity_);
  // The vendor's tools take a uniform guard for a part of the instruction.
  const bool hangs =
      text.starts_with('@') && (fidelity_ == isa::Fidelity::kLossless || text.find("UP") > 2);
  const std::size_t guard = hangs ? text.find(' ') + 1 : 0;
  const std::size_t padding = kGuardWidth - std::min(guard, kGuardWidth);
  // The source style aligns the `@`, two columns in; the vendor the guard's end.
  const bool at_left = fidelity_ == isa::Fidelity::kLossless && guard != 0;
  const std::size_t before = at_left ? std::min<std::size_t>(padding, 2) : padding;
  std::size_t after = padding - before;

  shape.longest = 2;
  stencils_.add_text(std::string(before, ' '));
  isa::for_each_atom(table_, decoded, [&](const isa::Atom& atom) {
    shape.longest += atom.is_field() ? longest_text(table_.field(atom)) : atom.text.count;
    if (atom.is_field()) return stencils_.add_field(table_.field(atom));
    stencils_.add_text(table_.text(atom.text));
    if (atom.kind == TokenKind::kSpace)
      stencils_.add_text(std::string(std::exchange(after, 0), ' '));
  });
  shape.stencil = stencils_.finish();
}

// Whether all words of this shape come back from their text with the same hidden bits. They do if
// the shape or the text settles every bit, and no number can run together with what stands beside
// it.
bool ShapeCache::hidden_bits_hold_for_all(const Spelling& spelling, const isa::Form& form,
                                          Word word) const {
  Word open = form.field_bits & ~isa::special_fields(table_, form, word);
  bool sound = !spelling.contested && (spelling.hidden_mask & open) == 0;
  const isa::Atom* last = nullptr;
  isa::for_each_atom(table_, spelling.decoded, [&](const isa::Atom& atom) {
    if (atom.is_field()) open &= ~table_.field(atom).mask;
    if (last != nullptr) {
      sound &= !(table_.text(last->text) == "-" && atom.key == isa::kNumberKey);
      sound &= !(last->kind == TokenKind::kFloat && atom.kind == TokenKind::kModifier);
    }
    last = &atom;
  });
  return sound && open == 0;
}

}  // namespace unkern::sass
