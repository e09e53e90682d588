#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "isa/word.h"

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

}  // namespace unkern::learn
