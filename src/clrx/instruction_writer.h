// One instruction in the clrx style.
#pragma once

#include <unkern/clrx_code.h>

#include "clrx/operands.h"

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
    const auto is_literal = [&](unsigned start, unsigned mask) {
      return (bits >> start & mask) == gcn::kLiteralCode;
    };
    switch (head.encoding) {
      case Encoding::kSop2:
      case Encoding::kSopc:
        return 1 + (is_literal(0, 255) | is_literal(8, 255));
      case Encoding::kSop1:
        return 1 + is_literal(0, 255);
      case Encoding::kSmrd:
        return 1 + (generation_ == 7 && is_literal(0, 511) && (bits >> 26 & 1) == 0);
      case Encoding::kVop2:
      case Encoding::kVop1:
      case Encoding::kVopc:
        return head.dwords == 2 ? 2 : 1 + (is_literal(0, 511) | is_escape(bits & 511));
      case Encoding::kVop3:
      case Encoding::kVop3p:
        return 2 + (generation_ == 10 &&
                    (is_literal(32, 511) | is_literal(41, 511) | is_literal(50, 511)));
      case Encoding::kMimg:
        return 2 + (generation_ == 10 ? bits >> 1 & 3 : 0);
      default:
        return head.dwords;
    }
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

  /// Whether a vector source announces SDWA or DPP.
  bool is_escape(unsigned code) const {
    return (generation_ >= 8 && code - 0xf9 < 2) || (generation_ == 10 && code - 0xe9 < 2);
  }

  Opcodes opcodes_;
  OperandNames names_;
  CodeOptions options_;
  unsigned generation_;
};

}  // namespace unkern::clrx
