#include "target/amdgpu/gcn/text.h"

#include "target/amdgpu/gcn/decoder.h"
#include "target/amdgpu/gcn/write.h"

namespace unkern::gcn {
namespace {

/// Copying a fixed size takes two instructions and no branch.
[[gnu::always_inline]] inline char* write_packed(char* out, std::string_view text) {
  std::memcpy(out, text.data(), Table::kTextSlack);
  if (text.size() > Table::kTextSlack) [[unlikely]]
    write(out, text);
  return out + text.size();
}

[[gnu::always_inline]] inline char* write_separator(char* out, const Slot& slot) {
  out[0] = slot.separator == Separator::kComma ? ',' : ' ';
  out[1] = ' ';
  return out + (slot.separator == Separator::kBlank ? 1 : 2);
}

/// For every slot but the commonest kind. Its functions return null for a reserved value.
class SlotWriter {
 public:
  SlotWriter(const Table& table, const Instruction& instruction, const TextOptions& options)
      : table_(table), instruction_(instruction), word_(instruction.word), options_(options) {}

  bool is_exact = true;

  [[gnu::noinline]] char* write_slot(char* out, const Slot& slot) {
    if (slot.notation == Notation::kSecond)
      return write(write(out, " :: "), table_.second_mnemonic(*instruction_.form));
    const std::uint32_t code = slot.bits.get(word_);
    if (slot.notation != Notation::kLookup) return write_field(out, slot, code);
    const std::uint32_t index = table_.choose(slot, word_);
    if (index == Slot::kAbsent) return out;
    if (index == Slot::kReserved) return nullptr;
    const Lookup& lookup = table_.lookup(index);
    const Entry& entry = table_.entries(lookup)[code];
    if (entry.quirk == Entry::kReserved) return nullptr;
    is_exact &= entry.quirk != Entry::kAlias;
    if (entry.quirk <= Entry::kAlias && entry.size == 0) return out;

    const bool follows_listed = is_listed(&slot, -1);
    const bool leads_listed = is_listed(&slot, 1);
    out = write_separator(out, slot);
    if (leads_listed && !follows_listed) *out++ = '[';
    out = write_decorated(out, slot, lookup, entry);
    if (out != nullptr && follows_listed && !leads_listed) *out++ = ']';
    return out;
  }

 private:
  bool is_listed(const Slot* slot, int step) const {
    const auto slots = table_.slots(*instruction_.form);
    const std::size_t index = slot - slots.data() + step;
    return slot->is_listed && index < slots.size() && slots[index].is_listed &&
           table_.choose(slots[index], word_) != Slot::kAbsent;
  }

  char* write_field(char* out, const Slot& slot, std::uint32_t value) {
    if (value == 0 && slot.is_omitted_at_zero) return out;
    out = write_packed(write_separator(out, slot), table_.text(slot.prefix));
    if (slot.notation == Notation::kBranch && !options_.symbol.empty())
      return write(out, options_.symbol);
    std::string_view name;
    if (slot.lookup != Slot::kAbsent) {
      const auto names = table_.entries(table_.lookup(slot.lookup));
      name = table_.text(names[value % names.size()]);
      is_exact &= names[value % names.size()].quirk != Entry::kAlias;
    }
    const Written written = write_number(out, slot.notation, value, slot.bits.count(), name);
    is_exact &= written.is_exact;
    return written.end;
  }

  char* write_decorated(char* out, const Slot& slot, const Lookup& lookup, const Entry& entry) {
    const bool is_literal = entry.quirk >= Entry::kLiteral;
    if (is_literal && instruction_.literal_size != (entry.quirk == Entry::kLiteral ? 4 : 8))
      return nullptr;
    const bool negated = word_.test(slot.negate);
    const bool absolute = word_.test(slot.absolute);
    const bool sign_extended = word_.test(slot.sign_extend);
    std::array<char, 64> digits;
    const bool is_number = is_literal && options_.symbol.empty();
    const std::string_view text =
        is_number ? std::string_view(digits.data(), write_own_literal(digits.data(), lookup))
        : options_.lossless && entry.quirk == Entry::kAlias &&
                kind_of(entry.key) == TokenKind::kFloat
            ? exact_float(digits.data(), lookup, kInlineFloats[integer_of(entry.key)])
            : table_.text(entry);
    // -1 is another constant than neg(1).
    const bool spells_neg =
        negated && !absolute && (text.empty() || text[0] == '-' || is_digit(text[0]));
    if (sign_extended) out = write(out, "sext(");
    if (negated) out = spells_neg ? write(out, "neg(") : write(out, "-");
    if (absolute) *out++ = '|';
    out = text.empty() ? write_symbol(out, lookup) : write(out, text);
    if (absolute) *out++ = '|';
    if (spells_neg) *out++ = ')';
    if (sign_extended) *out++ = ')';
    return out;
  }

  // Where an inline float fills both halves, llvm-mc reads its usual text as the low half alone.
  static std::string_view exact_float(char* room, const Lookup& lookup, const InlineFloat& real) {
    if (lookup.literal != LiteralType::kSplatF16) return real.text;
    return {room, write_hex(room, bits_of_float(lookup.literal, real.value).value() * 0x10001)};
  }

  Literal literal() const { return {instruction_.literal, instruction_.literal_size}; }

  char* write_own_literal(char* out, const Lookup& lookup) const {
    // Before gfx8 1/2π is no inline constant, and needs no `lit(…)`.
    if (is_inverse_of_two_pi(lookup.literal, literal()) && table_.processor().major < 8)
        [[unlikely]]
      return write_hex(out, literal().bits);
    // In a long encoding, llvm-mc takes 32 bits for an integer wherever they will do.
    const bool stays_short = lookup.literal == LiteralType::kWideI64 && options_.lossless &&
                             instruction_.form->size > 4 && literal().size == 4;
    return write_literal(out, stays_short ? LiteralType::kI64 : lookup.literal, literal(),
                         options_.lossless);
  }

  char* write_symbol(char* out, const Lookup& lookup) const {
    const std::string_view symbol = options_.symbol;
    if (takes_wide_literal(lookup, symbol) == (literal().size == 8)) return write(out, symbol);
    return write(write(write(out, literal().size == 8 ? "lit64(" : "lit("), symbol), ")");
  }

  const Table& table_;
  const Instruction& instruction_;
  const Word& word_;
  const TextOptions& options_;
};

[[gnu::noinline]] Written write_in_default_syntax(char* out, const Table& table,
                                                  const Instruction& instruction,
                                                  const TextOptions& options) {
  const Instruction other =
      Decoder(table, instruction.wave)
          .decode({instruction.word.bytes(), instruction.size}, table.processor().default_syntax());
  if (other.form == nullptr || other.size != instruction.size) return {nullptr};
  return write_text(out, table, other, options);
}

}  // namespace

bool takes_wide_literal(const Lookup& lookup, std::string_view expression) {
  if (lookup.literal_code == kNoCode) return true;
  const std::size_t at = expression.find('@');
  if (at == std::string_view::npos || lookup.literal64_code == kNoCode) return false;
  const std::string_view kind = expression.substr(at);
  return kind.starts_with("@rel64") || kind.starts_with("@abs64") ||
         (kind.starts_with("@gotpcrel") && !kind.starts_with("@gotpcrel32"));
}

Written write_text(char* out, const Table& table, const Instruction& instruction,
                   const TextOptions& options) {
  const Form& form = *instruction.form;
  if (!form.is_for_objdump && !options.lossless) [[unlikely]]
    return write_in_default_syntax(out, table, instruction, options);
  const Word& word = instruction.word;
  SlotWriter writer(table, instruction, options);
  out = write_packed(out, table.mnemonic(form));
  for (const Slot& slot : table.slots(form)) {
    if (slot.is_simple) [[likely]] {
      const Entry& entry = table.entry(slot.entries + slot.bits.get(word));
      if (entry.quirk == Entry::kNone && !(word & slot.decorations).any()) [[likely]] {
        char* end = write_packed(write_separator(out, slot), table.text(entry));
        out = entry.size != 0 ? end : out;
        continue;
      }
    }
    out = writer.write_slot(out, slot);
    if (out == nullptr) return {nullptr};
  }
  return {out, writer.is_exact && !form.is_doubtful && form.has_usual_bits(word)};
}

}  // namespace unkern::gcn
