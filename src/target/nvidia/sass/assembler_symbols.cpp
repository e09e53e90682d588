// Instructions that name a variable. Its place is not known before the code goes into a cubin.

#include "target/nvidia/sass/assembler.h"
#include "text/operands.h"

namespace unkern::sass {

bool Assembler::encode_with_symbol(const Statement& statement) {
  const auto operand = find_symbol_operand(statement.text, table_.registers());
  if (!operand) return false;
  ir::Instruction& instruction = instruction_at(statement.index);
  if (!remarks_.empty() && remarks_.back().index == statement.index)
    blame(operand->text.data(), "an instruction cannot have both this and a `reloc`");
  const auto encode = [&](std::uint64_t number) {
    lex_with_number(statement.text, operand->text, number);
    instruction.encoding.size = 0;
    return try_to_encode(statement) ? std::optional(words_[statement.index]) : std::nullopt;
  };
  const ir::Instruction before = instruction;
  SymbolUse use{statement.index, *operand};
  if (operand->kind == SymbolOperand::Kind::kConstant) {
    find_offset_field(statement, encode, use);
  } else {
    // A relocation's type says which bits it fills in, and the vendor uses these only on moves.
    std::string_view rest = statement.text;
    const std::string_view operation = take_operation(rest);
    const auto is = [&](std::string_view name) { return equal_ignoring_case(operation, name); };
    if (generation_.first_sm < 50)
      blame(operand->text.data(), "before sm_50, write the address as `0x0 reloc(TYPE, NAME)`");
    if (layout_.is_wide() ? !is("MOV") && !is("UMOV") : !is("MOV32I"))
      blame(operand->text.data(), "only ", layout_.is_wide() ? "MOV and UMOV take" : "MOV32I takes",
            " half of an address");
    if (!layout_.is_wide() && operand->addend != 0)
      blame(operand->text.data(),
            "before sm_70, a relocation adds nothing; put the offset in the access");
    if (!encode(0)) explain_failure(statement);
    instruction.is_relocated = true;
  }
  // One that is encoded once more keeps the control code that it has been given since.
  if (before.encoding.size != 0) {
    instruction.encoding = before.encoding;
    set_word(statement.index, words_[statement.index]);
  }
  symbol_uses_.push_back(use);
  return true;
}

// The field differs from form to form, so a few offsets are tried. The last of them stays.
void Assembler::find_offset_field(const Statement& statement, const Prober& encode,
                                  SymbolUse& use) {
  constexpr unsigned kOffsetBits = 16;
  constexpr std::uint64_t kUnit = 16;  // which every form can step by
  constexpr std::uint64_t kLast = 0x7ff0;
  const auto first = encode(2 * kUnit);
  if (!first) explain_failure(statement);
  while (use.step < kUnit && !encode(2 * kUnit + use.step)) use.step *= 2;
  const Word lowest = encode(2 * kUnit + use.step).value_or(*first) ^ *first;
  use.field = lowest * ((1U << kOffsetBits) / use.step - 1);
  if (isa::count_bits(lowest) != 1 ||
      encode(kLast) != isa::blend(*first, use.field, lowest * (kLast / use.step)))
    blame(use.operand.text.data(), "this instruction cannot name a constant; write its offset");
}

void Assembler::lex_with_number(std::string_view text, std::string_view part,
                                std::uint64_t number) {
  lex_plainly({text.data(), part.data()});
  tokens_.push_back({.text = part,
                     .key = isa::kNumberKey,
                     .magnitude = number,
                     .kind = isa::TokenKind::kInteger});
  isa::lex({part.data() + part.size(), text.data() + text.size()}, table_.registers(),
           isa::Spaces::kDrop, tokens_);
}

}  // namespace unkern::sass
