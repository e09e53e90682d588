// One instruction in the clrx style.
#pragma once

#include <unkern/clrx_code.h>

#include "compat/clrx/operands.h"

namespace unkern::clrx {

/// One for each thread.
class InstructionWriter {
 public:
  /// Room for any text without a symbol, and for what writing it scribbles on.
  static constexpr std::size_t kRoom = 512;

  InstructionWriter(const gcn::Table& table, const CodeOptions& options)
      : opcodes_(table),
        names_(opcodes_.generation()),
        options_(options),
        generation_(opcodes_.generation()) {
    set_wave32(options.wave32);
  }

  void set_wave32(bool is_on) { opcodes_.set_wave32(is_on); }

  /// `bits` are an instruction's first two dwords.
  unsigned count_dwords(std::uint64_t bits) {
    const Opcodes::Head& head = opcodes_.head(bits);
    // This is one branch, which is seldom taken; one on the encoding would often be mispredicted.
    const bool may_be_longer = ((bits & 255) >= kLeastEscape) |
                               ((bits >> 8 & 255) == gcn::kLiteralCode) | head.is_variable;
    return may_be_longer ? count_all_dwords(head, bits) : head.dwords;
  }

  /// Null for a word of no encoding.
  const Opcode* opcode_of(std::uint64_t bits) {
    const Opcodes::Head& head = opcodes_.head(bits);
    return head.encoding == Encoding::kNone ? nullptr : &opcodes_.opcode(head, bits);
  }

  /// `word` has zeros behind the end of the code. A `symbol` stands for the branch target, and may
  /// for the literal, up to three times.
  char* write(char* out, const Opcode& opcode, const gcn::Word& word, std::string_view symbol);

 private:
  class Line;

  static constexpr unsigned kLeastEscape = 0xe9;

  unsigned count_all_dwords(const Opcodes::Head& head, std::uint64_t bits) const;

  /// Whether a vector source announces SDWA or DPP.
  bool is_escape(unsigned code) const {
    return (generation_ >= 8 && code - 0xf9 < 2) || (generation_ == 10 && code - kLeastEscape < 2);
  }

  Opcodes opcodes_;
  OperandNames names_;
  CodeOptions options_;
  unsigned generation_;
};

}  // namespace unkern::clrx
