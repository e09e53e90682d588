// LLVM's programs as the oracle.
#pragma once

#include <span>

#include "support/process.h"
#include "target/amdgpu/gcn/processor.h"
#include "target/amdgpu/gcn/word.h"
#include "tools/learn/amdgpu/parsed_text.h"

namespace unkern::gcn::learn {

struct Assembled {
  Word word;
  Answer answer;  // with the assembler's own text; empty if it refused the line
};

class Oracle {
 public:
  virtual ~Oracle() = default;

  /// Each word has its literal behind it, and then zeros.
  virtual std::vector<Answer> ask(std::span<const Word> words, Wave wave) = 0;

  virtual std::vector<Assembled> assemble(std::span<const std::string> lines, Wave wave) = 0;

  /// Whether it reads a word by finding a line that assembles to it. Its constants are then
  /// lossless, and it has no answer where the assembler refuses a line, or prefers another word.
  virtual bool is_inverse() const { return false; }
};

class Llvm : public Oracle {
 public:
  /// llvm-mc must be named like `objdump`, and lie beside it. Everything throws Error.
  Llvm(std::string objdump, const Processor& processor, Syntax syntax);

  std::vector<Answer> ask(std::span<const Word> words, Wave wave) override;
  std::vector<Assembled> assemble(std::span<const std::string> lines, Wave wave) override;
  /// Those that the processor has.
  std::vector<std::string> known_mnemonics(std::vector<std::string> mnemonics) const;

  /// "LLVM 22.1.8"
  std::string version() const;
  std::uint64_t words_asked() const { return words_asked_; }

 private:
  void ask_into(std::span<const Word> words, Wave wave, std::span<Answer> answers, bool with_zeros);
  std::vector<std::string> command(std::string program, Wave wave) const;
  Outcome run_assembler(std::string_view input, Wave wave) const;
  std::string assembler() const;

  std::string objdump_;
  const Processor& processor_;
  Syntax syntax_;
  std::uint64_t words_asked_ = 0;
};

}  // namespace unkern::gcn::learn
