#pragma once

#include "tools/learn/nvidia/survey.h"

namespace unkern::learn {

struct Observation {
  Word word;
  std::uint64_t address;
  Sentence sentence;
};

/// The field that prints the token at `position`, judged from words that each differ from `origin`
/// in one bit and print the same kinds of token. Empty if no bit moves its value by a power of two.
std::optional<isa::Field> fit_field(const Observation& origin, std::span<const Observation> flips,
                                    std::size_t position, bool relative);

}  // namespace unkern::learn
