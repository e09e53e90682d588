#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "support/process.h"
#include "target/nvidia/sass/generation.h"
#include "tools/learn/nvidia/oracle.h"

namespace unkern::learn {

/// NVIDIA's disassembler as an oracle. Its answers end before the semicolon and keep the blank in
/// front of it only where the stall and the wait mask do not account for it.
class Nvdisasm : public Oracle {
 public:
  /// Throws Error if the program does not run or does not know the architecture.
  Nvdisasm(std::string program, std::string_view arch);

  /// "nvdisasm 13.2.51"
  const std::string& version() const { return version_; }

  std::vector<Answer> ask(std::span<const Word> words) override;

 private:
  Outcome disassemble(std::span<const Word> words) const;
  std::vector<isa::Pattern> known_traps();
  void map_trap(std::span<const Word> words);
  Word bits_that_trap(Word word, Word suspects) const;

  std::string program_;
  const sass::Generation& generation_;
  std::string machine_;
  std::string version_;
  std::mutex traps_mutex_;
  std::vector<isa::Pattern> traps_;
};

}  // namespace unkern::learn
