#include "target/nvidia/sass/instruction.h"
#include "support/strings.h"

#include <algorithm>
#include <utility>

namespace unkern::sass {

using isa::TokenKind;

Word misaligned_bits(const isa::Table& table, const isa::Form& form, Word word) {
  Word bits = 0;
  for_each_register(table, form, word,
                    [&](const Registers& registers) { bits |= registers.misaligned_bits(word); });
  return bits;
}

const isa::Field* bank_field(const isa::Table& table, const isa::Decoded& decoded) {
  const isa::Field* bank = nullptr;
  bool comes_next = false;
  isa::for_each_atom(table, decoded, [&](const isa::Atom& atom) {
    if (atom.kind == TokenKind::kName) comes_next = table.text(atom.text) == "c";
    if (atom.kind == TokenKind::kInteger && !atom.is_field()) comes_next = false;
    if (atom.is_field() && std::exchange(comes_next, false)) bank = &table.field(atom);
  });
  return bank;
}

// From the text, since a table learned from listings may hold either number as constant text.
std::optional<ConstantPlace> constant_read(const isa::Table& table, Word word) {
  const isa::Form* form = table.find_form(word);
  if (form == nullptr || (form->possible_keys & isa::key_bit(isa::text_key("c"))) == 0) return {};
  const std::string text = isa::vendor_text(table, word, 0).value_or("");
  const std::size_t start = text.find("c[0x");
  if (start == std::string::npos) return {};
  std::vector<isa::Token> tokens;
  isa::lex(std::string_view(text).substr(start), table.registers(), isa::Spaces::kDrop, tokens);
  ConstantPlace place{tokens[2].magnitude};
  for (std::size_t i = 4; i < tokens.size() && !tokens[i].is(']'); ++i) {
    if (tokens[i].kind == TokenKind::kInteger) place.offset = tokens[i].value();
  }
  return place;
}

template <typename Visitor>
void Instruction::for_each_atom(Visitor visit) const {
  if (!decoded_) return;
  Part part = Part::kGuard;
  isa::for_each_atom(table_, *decoded_, [&](const isa::Atom& atom) {
    if (part == Part::kGuard && atom.kind == TokenKind::kName && !atom.is_field())
      part = Part::kOperation;
    if (part == Part::kOperation && atom.kind == TokenKind::kSpace) part = Part::kOperands;
    visit(part, atom, table_.text(atom.text));
  });
}

Instruction::Instruction(const isa::Table& table, Word word, std::uint64_t address)
    : table_(table), decoded_(isa::decode(table, word)) {
  bool negated = false;
  for_each_atom([&](Part part, const isa::Atom& atom, std::string_view text) {
    if (atom.is_field()) {
      const isa::Field& field = table.field(atom);
      const Value value{&field, field.value(word, address), field.is_top(word), negated};
      if (!value.is_predicate() && value_count_ < values_.size()) values_[value_count_++] = value;
      if (!value.is_register()) last_number_ = &field;
      if (value.is_register() && part == Part::kGuard) guard_ = &field;
    } else if (atom.kind == TokenKind::kRegister) {
      has_fixed_register_ |= is_digit(text.back());
    }
    if (part == Part::kOperation && mnemonic_.empty()) mnemonic_ = text;
    is_guarded_ |= text == "@";
    has_negated_guard_ |= part == Part::kGuard && text == "!";
    has_brackets_ |= text == "[";
    negated = text == "-";
  });
}

std::vector<std::string_view> Instruction::modifiers() const {
  std::vector<std::string_view> all;
  for_each_atom([&](Part part, const isa::Atom& atom, std::string_view text) {
    if (part == Part::kOperation && atom.kind == TokenKind::kModifier) all.push_back(text);
  });
  return all;
}

bool Instruction::has(std::string_view modifier) const {
  bool found = false;
  for_each_atom([&](Part part, const isa::Atom& /*atom*/, std::string_view text) {
    found |= part == Part::kOperation && text == modifier;
  });
  return found;
}

bool Instruction::names(std::string_view word) const {
  bool found = false;
  for_each_atom([&](Part part, const isa::Atom& /*atom*/, std::string_view text) {
    found |= part == Part::kOperands && text == word;
  });
  return found;
}

std::vector<const isa::Field*> Instruction::registers() const {
  std::vector<const isa::Field*> fields;
  for_each_atom([&](Part part, const isa::Atom& atom, std::string_view /*text*/) {
    if (part != Part::kGuard && atom.is_field() &&
        table_.field(atom).notation == isa::Notation::kRegister)
      fields.push_back(&table_.field(atom));
  });
  return fields;
}

const isa::Field* Instruction::reused() const {
  const isa::Field* last = nullptr;
  const isa::Field* found = nullptr;
  for_each_atom([&](Part part, const isa::Atom& atom, std::string_view text) {
    if (part != Part::kGuard && atom.is_field() &&
        table_.field(atom).notation == isa::Notation::kRegister)
      last = &table_.field(atom);
    if (text == ".reuse") found = last;
  });
  return found;
}

}  // namespace unkern::sass
