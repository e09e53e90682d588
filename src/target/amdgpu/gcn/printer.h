#pragma once

#include "support/text_buffer.h"
#include "target/amdgpu/gcn/assembler.h"
#include "target/amdgpu/gcn/decoder.h"

namespace unkern::gcn {

/// Appends one instruction's text, with no indent and no line end. One for each thread.
class Printer {
 public:
  Printer(const Table& table, Wave wave);

  const Decoder& decoder() const { return decoder_; }

  /// Text that assembles to the same bytes. False if that is raw: `.inst 0x…, 0x…`, or `.byte`.
  /// A `symbol` stands in place of the branch target or else the literal, which the instruction
  /// must have; the assembler hands it back as a fix-up.
  bool print_source(const Instruction& instruction, TextBuffer& out,
                    std::string_view symbol = {}) const;

  /// What llvm-objdump prints. False if that is `.long 0x…` or `.byte`, which is also what this
  /// prints where LLVM complains of an operand. For gfx6 and gfx7, which it cannot read, this is
  /// what llvm-mc takes: the source text, or `.long` where that would have to spell out bits.
  bool print_llvm(const Instruction& instruction, TextBuffer& out,
                  std::string_view symbol = {}) const;

 private:
  /// For a word whose text must be assembled to be sure of it.
  bool print_proved(const Instruction& instruction, TextBuffer& out, std::string_view symbol) const;
  /// What must follow `text` so that it assembles to the instruction. Empty if nothing will do.
  std::optional<std::string> find_hidden_bits(const Instruction& instruction,
                                              std::string_view text) const;

  Decoder decoder_;
  mutable Assembler assembler_;  // it keeps only room for tokens, and what its rules have met
  bool is_read_by_llvm_;
};

}  // namespace unkern::gcn
