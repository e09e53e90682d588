// Nearly all instructions are exact by construction: see write_text(). For the rest the printer
// assembles its own text, spells out the bits that came back different, and assembles that. What
// still does not come back is raw.
#include "target/amdgpu/gcn/printer.h"

#include "support/source.h"
#include "target/amdgpu/gcn/text.h"
#include "target/amdgpu/gcn/write.h"

namespace unkern::gcn {
namespace {

constexpr std::string_view kHiddenBitsLead = " bits[";

bool print_raw(const Instruction& instruction, std::string_view directive, TextBuffer& out) {
  char* end = out.reserve(kTextRoom);
  const unsigned step = instruction.size < 4 ? 1 : 4;
  end = write(end, step == 1 ? ".byte" : directive);
  for (unsigned at = 0; at < instruction.size; at += step) {
    end = write(end, at == 0 ? " 0x" : ", 0x");
    end = unkern::write_hex(end, instruction.word.get(8 * at, 8 * step), 2 * step);
  }
  out.commit(end);
  return false;
}

std::string hidden_bits_text(const Word& word, const Word& hidden) {
  std::string text;
  for (const Run run : runs_of(hidden)) {
    put(text, kHiddenBitsLead, run.start + run.count - 1);
    if (run.count > 1) put(text, ":", run.start);
    put(text, "]=", Hex{word.get(run.start, run.count)});
  }
  return text;
}

/// Unshown bits are spelled out a whole run at a time, since a run is usually a field.
Word widened(Word bits, const Form& form) {
  for (const Run run : runs_of({{form.unshown[0], form.unshown[1]}})) {
    if (bits.get(run.start, run.count) != 0) bits = bits | Word::ones(run.start, run.count);
  }
  return bits;
}

/// Whether a checked line may give its literal other bits: see Matcher::is_sound_constant().
bool may_be_misread(const Instruction& instruction, std::string_view text) {
  return instruction.form->takes_literal64 && text.find("lit(") != std::string_view::npos;
}

}  // namespace

Printer::Printer(const Table& table, Wave wave)
    : decoder_(table, wave),
      assembler_(table, wave),
      is_read_by_llvm_(table.processor().is_read_by_llvm()) {}

std::optional<std::string> Printer::find_hidden_bits(const Instruction& instruction,
                                                     std::string_view text) const try {
  const Form& form = *instruction.form;
  const Word own_bits = Word::ones(0, 8 * form.size);
  Word hidden;
  for (;;) {
    std::string hidden_bits = hidden_bits_text(instruction.word, hidden);
    const Encoded again = assembler_.assemble(concat(text, hidden_bits));
    if (again.fixup) return std::nullopt;
    if (std::ranges::equal(again.bytes(), Bytes(instruction.word.bytes(), instruction.size)))
      return hidden_bits;
    Word differing = (again.word ^ instruction.word) & own_bits;
    // In another format the operands lie elsewhere, and only the format's own bits need saying.
    if (const Form* other = decoder_.decode(again.bytes()).form;
        other != nullptr && other->format != form.format) {
      const Word format_bits = Word::ones(24, 8) & Word{{form.mask[0]}};
      differing = (differing & format_bits).any() ? format_bits : differing & Word{{form.mask[0]}};
    }
    if (!(differing & ~hidden).any()) return std::nullopt;
    hidden = hidden | widened(differing, form);
  }
} catch (const Fault&) {
  return std::nullopt;
}

bool Printer::print_source(const Instruction& instruction, TextBuffer& out,
                           std::string_view symbol) const {
  if (instruction.form == nullptr) return print_raw(instruction, ".inst", out);
  char* start = out.reserve(kTextRoom + 3 * symbol.size());
  const Written written = write_text(start, decoder_.table(), instruction, {true, symbol});
  if (written.end == nullptr) return print_raw(instruction, ".inst", out);
  const bool breaks_rule = bool(assembler_.rules().check(*instruction.form, instruction.word));
  if (written.is_exact && !breaks_rule &&
      (instruction.literal_size == 0 || !symbol.empty() ||
       !may_be_misread(instruction, {start, written.end}))) [[likely]] {
    out.commit(written.end);
    return true;
  }
  return print_proved(instruction, out, symbol);
}

bool Printer::print_proved(const Instruction& instruction, TextBuffer& out,
                           std::string_view symbol) const {
  const Table& table = decoder_.table();
  char* start = out.reserve(kTextRoom + 3 * symbol.size());
  const bool breaks_rule = bool(assembler_.rules().check(*instruction.form, instruction.word));
  for (const bool is_marked : {false, true}) {
    if (breaks_rule && !is_marked) continue;
    const std::string mark = is_marked ? concat(" ", kUncheckedMark) : "";
    const std::string_view text(start, write_text(start, table, instruction, {true}).end);
    if (const auto hidden_bits = find_hidden_bits(instruction, concat(text, mark))) {
      out.commit(write_text(start, table, instruction, {true, symbol}).end);
      put(out, mark, *hidden_bits);
      return true;
    }
  }
  return print_raw(instruction, ".inst", out);
}

bool Printer::print_llvm(const Instruction& instruction, TextBuffer& out,
                         std::string_view symbol) const {
  if (instruction.form == nullptr) return print_raw(instruction, ".long", out);
  if (!is_read_by_llvm_) {
    const std::size_t before = out.size();
    if (print_source(instruction, out, symbol) &&
        out.view().find(kHiddenBitsLead, before) == std::string_view::npos) {
      const std::string mark = concat(" ", kUncheckedMark);
      if (symbol.empty() && out.view().ends_with(mark)) out.truncate(out.size() - mark.size());
      return true;
    }
    out.truncate(before);
    return print_raw(instruction, ".long", out);
  }
  char* start = out.reserve(kTextRoom + 3 * symbol.size());
  char* end = write_text(start, decoder_.table(), instruction, {false, symbol}).end;
  if (end == nullptr) return print_raw(instruction, ".long", out);
  out.commit(end);
  return true;
}

}  // namespace unkern::gcn
