// An oracle for gfx6 and gfx7, which LLVM assembles and cannot disassemble.
//
// A word is read by spelling its fields in each way that its opcode may be written, and giving
// those lines to llvm-mc. If one comes back as the very word, llvm-mc's own text for it is the
// answer. So a wrong guess costs only time, and a word that no line makes is no instruction.
#pragma once

#include <map>

#include "target/amdgpu/gcn/formats.h"
#include "tools/learn/amdgpu/llvm.h"

namespace unkern::gcn::learn {

/// How some bits are written as an operand or a modifier.
struct Spelling {
  /// A modifier's; or of an operand, its kind, or all of it if it has no bits.
  std::string_view name;
  unsigned width = 1;  // in registers
  Bits bits;
};

/// One way to write an instruction.
struct Phrase {
  std::string mnemonic;
  std::vector<Spelling> operands;
  std::vector<Spelling> modifiers;
};

class InverseOracle : public Oracle {
 public:
  /// Finds each opcode's phrases, by trying every syntax with every name that it can think of.
  InverseOracle(Llvm& llvm, const Processor& processor);

  std::vector<Answer> ask(std::span<const Word> words, Wave wave) override;
  std::vector<Assembled> assemble(std::span<const std::string> lines, Wave wave) override {
    return llvm_.assemble(lines, wave);
  }
  bool is_inverse() const override { return true; }

 private:
  using OpcodeKey = std::pair<const Format*, unsigned>;

  OpcodeKey opcode_of(const Word& word) const;

  Llvm& llvm_;
  std::vector<Format> formats_;
  std::map<OpcodeKey, std::vector<Phrase>> phrases_;
};

}  // namespace unkern::gcn::learn
