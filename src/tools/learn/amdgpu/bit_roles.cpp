#include "tools/learn/amdgpu/bit_roles.h"

#include <algorithm>

#include "target/amdgpu/gcn/spec.h"

namespace unkern::gcn::learn {
namespace {

/// A field of so many bits holds an operand, which may be a register or not.
constexpr unsigned kOperandBits = 5;
/// Of a literal. It makes no inline constant, and shows in a 16-bit operand.
constexpr unsigned kLiteralBit = 12;

/// In halves of a register; 0 for what is none.
unsigned width_of(const Token& token) {
  if (!is_register(token.key)) return 0;
  return half_of(token.key) == Half::kWhole ? 2 * register_count(token.key) : 1;
}

class Dissection {
 public:
  Dissection(const Format& format, const Sample& base, const Word& held)
      : format_(format), base_(base.parsed), held_(held), steering_(steering_bits(format)) {
    roles_.operands.resize(base_.operands.size());
    for (const Field& field : format.fields) {
      if (field.bits.count() >= kOperandBits)
        in_operand_fields_ = in_operand_fields_ | field.bits.mask();
    }
  }

  void note_flip(unsigned bit, const ParsedText& flipped) {
    if (flipped.mnemonic != base_.mnemonic || flipped.size != base_.size) {
      roles_.fixed.flip(bit);
    } else if (note_modifiers(bit, flipped) && steering_.test(bit)) {
      return;
    } else if (flipped.operands.size() != base_.operands.size()) {
      roles_.shaping.add(bit, 1);
    } else {
      for (std::size_t i = 0; i < base_.operands.size(); ++i) {
        if (flipped.operands[i] != base_.operands[i])
          note_operand(bit, i, flipped.operands[i].text);
      }
    }
  }

  void note_literal(const ParsedText& flipped) {
    for (std::size_t i = 0; i < std::min(base_.operands.size(), flipped.operands.size()); ++i)
      roles_.operands[i].is_literal = flipped.operands[i] != base_.operands[i];
  }

  BitRoles finish() && {
    for (BitRoles::Operand& operand : roles_.operands) complete(operand.bits);
    for (BitRoles::Modifier& modifier : roles_.modifiers) complete(modifier.bits);
    for (const std::string& text : base_.modifiers) {
      const auto has_it = [&](const BitRoles::Modifier& one) {
        return one.names.contains(name_of(text));
      };
      if (std::ranges::any_of(roles_.modifiers, has_it)) continue;
      // Its legal values may lie more than one flip apart.
      const auto field = std::ranges::find(format_.fields, name_of(text), &Field::name);
      Word bits = field != format_.fields.end() && field->is_whole ? field->bits.mask() : Word();
      complete(bits);
      roles_.modifiers.push_back({bits, {std::string(name_of(text))}});
    }
    return std::move(roles_);
  }

 private:
  void note_operand(unsigned bit, std::size_t index, std::string_view text) {
    BitRoles::Operand& operand = roles_.operands[index];
    const Token before = lex_one(base_.operands[index].text);
    const Token after = lex_one(text);
    if (after.key == before.key && !after.is_plain()) {
      (after.negated    ? operand.negate
       : after.absolute ? operand.absolute
                        : operand.sign_extend) = bit;
    } else if (width_of(after) != width_of(before) &&
               (!in_operand_fields_.test(bit) ||
                (after.kind() == before.kind() && is_register(after.key)))) {
      roles_.shaping.add(bit, 1);
    } else {
      operand.bits.flip(bit);
    }
  }

  /// Bits that change the same name, or lie in the same field, are one modifier's. False if this
  /// bit changes none.
  bool note_modifiers(unsigned bit, const ParsedText& flipped) {
    BitRoles::Modifier merged{Word::ones(bit, 1)};
    for (const auto& [ones, others] : {std::pair(&base_.modifiers, &flipped.modifiers),
                                       {&flipped.modifiers, &base_.modifiers}}) {
      for (const std::string& text : *ones) {
        if (std::ranges::count(*others, text) == 0) merged.names.emplace(name_of(text));
      }
    }
    if (merged.names.empty()) return false;
    std::erase_if(roles_.modifiers, [&](BitRoles::Modifier& old) {
      if (std::ranges::find_first_of(old.names, merged.names) == old.names.end()) return false;
      merged.bits = merged.bits | old.bits;
      merged.names.merge(old.names);
      return true;
    });
    roles_.modifiers.push_back(std::move(merged));
    return true;
  }

  /// Adds the rest of the field: one value of a bit may be illegal only with the others as they
  /// were.
  void complete(Word& bits) {
    const Field* field = field_of(format_, bits);
    if (field == nullptr) return;
    const Word free = field->bits.mask() & ~held_;
    if (field->is_whole) {
      bits = bits | free;
    } else if (free.count() <= kMostLookupBits && 3 * (bits & free).count() >= 2 * free.count()) {
      bits = bits | (free & roles_.fixed);
    }
    bits = bits | (field->context.mask() & ~held_ & ~roles_.fixed);
    roles_.fixed = roles_.fixed & ~bits;
  }

  const Format& format_;
  const ParsedText& base_;
  Word held_;
  Word steering_;
  Word in_operand_fields_;
  BitRoles roles_;
};

}  // namespace

const Field* field_of(const Format& format, const Word& bits) {
  const auto shared = [&](const Field& field) { return (field.bits.mask() & bits).count(); };
  const auto best = std::ranges::max_element(format.fields, {}, shared);
  return best != format.fields.end() && shared(*best) != 0 ? &*best : nullptr;
}

Word steering_bits(const Format& format) {
  Word bits;
  for (const Field& field : format.fields) bits = bits | field.steer.mask();
  return bits;
}

std::vector<Word> flips_of(const Format& format, const Sample& base, const Word& held) {
  std::vector<Word> words;
  for (unsigned bit = 0; bit < 8 * format.size; ++bit) {
    if (!held.test(bit)) words.emplace_back(base.word).flip(bit);
  }
  if (base.parsed.size > format.size)
    words.emplace_back(base.word).flip(8 * format.size + kLiteralBit);
  return words;
}

BitRoles bit_roles_of(const Format& format, const Sample& base, const Word& held,
                      std::span<const ParsedText> flips) {
  Dissection dissection(format, base, held);
  auto next = flips.begin();
  for (unsigned bit = 0; bit < 8 * format.size; ++bit) {
    if (!held.test(bit)) dissection.note_flip(bit, *next++);
  }
  if (next != flips.end()) dissection.note_literal(*next);
  return std::move(dissection).finish();
}

}  // namespace unkern::gcn::learn
