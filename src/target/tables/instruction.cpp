#include <unkern/instruction.h>

#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"

namespace unkern {
namespace {

using isa::TokenKind;

isa::Use use_of(const isa::Table& table, const isa::Form& form, const isa::Field& field,
                isa::Word word) {
  for (const isa::RegisterUse& use : table.get(form.uses)) {
    if (table.field(use).mask == field.mask) return table.use_in(use, word);
  }
  return {};
}

Access access_of(isa::Use use) {
  if (!use.known() || use.width() == 0) return Access::kUnknown;
  return use.read == 0      ? Access::kWritten
         : use.written == 0 ? Access::kRead
                            : Access::kReadAndWritten;
}

Value value_of(const isa::Field& field, isa::Use use, isa::Word word, std::uint64_t address) {
  const bool is_register = field.notation == isa::Notation::kRegister;
  return {.kind = is_register                     ? Value::Kind::kRegister
                  : field.relative                ? Value::Kind::kCodeAddress
                  : isa::is_float(field.notation) ? Value::Kind::kFloat
                                                  : Value::Kind::kInteger,
          .register_class = std::string(field.registers.prefix.view()),
          .number = field.value(word, address),
          .is_constant_register = field.is_top(word),
          .access = access_of(use),
          .width = use.known() ? use.width() : 0};
}

// A value that the form spells out and no field holds.
Value value_of(const isa::Table& table, std::string_view text) {
  std::vector<isa::Token> tokens;
  isa::lex(text, table.registers(), isa::Spaces::kDrop, tokens);
  const isa::Token& token = tokens.front();
  if (token.registers == nullptr) return {.number = token.value()};
  return {.kind = Value::Kind::kRegister,
          .register_class = std::string(token.registers->prefix.view()),
          .number = token.magnitude,
          .is_constant_register = token.top};
}

/// Takes an instruction's atoms in order and sorts them into its parts.
class Builder {
 public:
  void add(TokenKind kind, std::string_view text, std::optional<Value> value) {
    if (text == "@") {
      open_ = &result_.guard.emplace();
    } else if (depth_ == 0 && (kind == TokenKind::kSpace || text == ",")) {
      open_ = nullptr;
      if (text == ",") last_.clear();
    } else if (open_ == nullptr && result_.mnemonic.empty()) {
      result_.mnemonic = text;
    } else if (open_ == nullptr && result_.operands.empty() && kind == TokenKind::kModifier) {
      result_.modifiers.emplace_back(text.substr(1));
    } else {
      open_operand(text);
      add_to(*open_, kind, text, std::move(value));
    }
  }

  Instruction finish() && { return std::move(result_); }

 private:
  void open_operand(std::string_view text) {
    if (open_ != nullptr) return;
    // The vendor's tool puts a blank into "c[0x0] [0x28].H1".
    const bool goes_on = text == "[" && last_ == "]";
    open_ = goes_on ? &result_.operands.back() : &result_.operands.emplace_back();
  }

  void add_to(Operand& operand, TokenKind kind, std::string_view text, std::optional<Value> value) {
    if (text == "[" && depth_ == 0 && last_ != "]") {
      operand.kind =
          last_ == "c" || last_ == "cx" ? Operand::Kind::kConstant : Operand::Kind::kMemory;
    }
    depth_ += text == "[" || text == "{" ? 1 : text == "]" || text == "}" ? -1 : 0;
    if (value) operand.values.push_back(*std::move(value));
    if (kind == TokenKind::kModifier) operand.modifiers.emplace_back(text.substr(1));
    if (kind == TokenKind::kName && depth_ == 0) operand.kind = Operand::Kind::kName;
    operand.negated |= depth_ == 0 && text == "-";
    operand.inverted |= text == "~" || text == "!";
    operand.absolute |= text == "|";
    operand.text += text;
    last_ = text;
  }

  Instruction result_;
  Operand* open_ = nullptr;
  std::string last_;  // of the operands' atoms
  int depth_ = 0;
};

}  // namespace

std::optional<Instruction> decode(const Table& table, std::span<const std::uint8_t> code,
                                  std::uint64_t address) {
  const isa::Table& forms = table.impl();
  isa::Word word = 0;
  const std::size_t size =
      forms.form_indices().empty() ? 0 : forms.form(forms.form_indices()[0]).size;
  std::copy_n(code.begin(), std::min(code.size(), size), reinterpret_cast<std::uint8_t*>(&word));
  const auto decoded = isa::decode(forms, word);
  if (!decoded || decoded->form->size > code.size()) return std::nullopt;

  Builder builder;
  isa::for_each_atom(forms, *decoded, [&](const isa::Atom& atom) {
    if (atom.is_field()) {
      const isa::Field& field = forms.field(atom);
      builder.add(atom.kind, trim(field.text(word, address)),
                  value_of(field, use_of(forms, *decoded->form, field, word), word, address));
    } else {
      const std::string_view text = forms.text(atom.text);
      builder.add(atom.kind, text,
                  isa::is_value(atom.kind) ? std::optional(value_of(forms, text)) : std::nullopt);
    }
  });
  Instruction instruction = std::move(builder).finish();
  instruction.size = decoded->form->size;
  return instruction;
}

}  // namespace unkern
