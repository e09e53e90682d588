#include "target/nvidia/sass/anatomy.h"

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

Anatomy::Anatomy(const isa::Table& table, Word word, std::uint64_t address) {
  const auto decoded = isa::decode(table, word);
  if (!decoded) return;
  bool negated = false;
  isa::for_each_atom(table, *decoded, [&](const isa::Atom& atom) {
    const std::string_view text = table.text(atom.text);
    if (atom.is_field()) {
      const isa::Field& field = table.field(atom);
      const Value value{&field, field.value(word, address), field.is_top(word), negated};
      if (!value.is_predicate() && value_count_ < values_.size()) values_[value_count_++] = value;
    } else if (atom.kind == TokenKind::kName && mnemonic_.empty()) {
      mnemonic_ = text;
    } else if (atom.kind == TokenKind::kModifier && modifier_count_ < modifiers_.size()) {
      modifiers_[modifier_count_++] = text;
    }
    guarded_ |= text == "@";
    brackets_ |= text == "[";
    negated = text == "-";
  });
}

bool Anatomy::has(std::string_view modifier) const {
  return std::ranges::count(modifiers_, modifier) != 0;
}

Role role_of(const ir::Properties& properties) {
  switch (properties.flow) {
    case ir::Flow::kExit:
      return properties.has("discards") ? Role::kNone : Role::kExit;
    case ir::Flow::kCall:
      return Role::kCall;
    case ir::Flow::kReturn:
    case ir::Flow::kPop:
    case ir::Flow::kPeek:
      return Role::kReturn;
    case ir::Flow::kTableJump:
      if (properties.has("stack")) return Role::kReturn;
      return properties.has("absolute") ? Role::kAbsoluteJump : Role::kJumpTable;
    default:
      if (properties.has("absolute")) return Role::kAbsoluteJump;
      if (properties.value_of("reads") == "PC") return Role::kProgramCounter;
      if (properties.has("barrier")) return Role::kBarrier;
      return properties.has("grants-registers") ? Role::kRegisterGrant : Role::kNone;
  }
}

Roles::Roles(const isa::Table& table) : table_(table), roles_(table.opcode_count()) {
  for (const ListedOpcode& opcode : control_opcodes()) {
    if (const isa::Mnemonic* mnemonic = table.find_mnemonic(isa::text_key(opcode.mnemonic)))
      named_.emplace_back(table.get(mnemonic->forms), &opcode);
  }
}

Role Roles::look_up(Word word) const {
  const auto forms = table_.forms_like(word);
  if (forms.empty()) return Role::kUnknown;
  for (const auto& [forms_named, opcode] : named_) {
    if (std::ranges::find_first_of(forms, forms_named) == forms.end()) continue;
    if (const Role role = role_of(opcode->parse()); role != Role::kNone) return role;
  }
  const auto has_address = [&](isa::FormIndex index) {
    return table_.form(index).has_code_address;
  };
  return std::ranges::any_of(forms, has_address) ? Role::kRelative : Role::kNone;
}

}  // namespace unkern::sass
