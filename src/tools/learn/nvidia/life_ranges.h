#pragma once

#include "tools/learn/nvidia/oracle.h"

namespace unkern::learn {

/// Asks `nvdisasm -plr` what instructions read and write. It analyses only cubins, so the words are
/// wrapped in kernels.
class LifeRanges : public LifeOracle {
 public:
  LifeRanges(std::string program, std::string arch, unsigned threads)
      : program_(std::move(program)), arch_(std::move(arch)), threads_(threads) {}

  /// False if the program does not take the question.
  bool answers() const;

  std::vector<std::vector<Lives>> ask(std::span<const std::vector<Word>> groups) override;

 private:
  std::optional<std::vector<Lives>> analyse(std::span<const Word> words) const;
  void fill(std::span<const std::vector<Word>> groups, std::span<std::vector<Lives>> answers) const;

  std::string program_;
  std::string arch_;
  unsigned threads_;
};

}  // namespace unkern::learn
