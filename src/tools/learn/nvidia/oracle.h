#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "target/nvidia/isa/word.h"

namespace unkern::learn {

using isa::Word;

struct Answer {
  std::optional<std::string> text;  // none: not an instruction
  std::uint64_t address = 0;        // where the word stood; each word of a question has its own
};

/// A disassembler that can be questioned, from any number of threads.
class Oracle {
 public:
  virtual ~Oracle() = default;
  virtual std::vector<Answer> ask(std::span<const Word> words) = 0;
};

/// The registers of each class of the table that an instruction reads and writes.
struct Touched {
  std::bitset<256> read;
  std::bitset<256> written;
};
using Lives = std::map<std::string, Touched, std::less<>>;

class LifeOracle {
 public:
  virtual ~LifeOracle() = default;
  /// Each group is one form's words. Its answer is empty if the oracle cannot analyse them.
  virtual std::vector<std::vector<Lives>> ask(std::span<const std::vector<Word>> groups) = 0;
};

}  // namespace unkern::learn
