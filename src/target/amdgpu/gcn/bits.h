// Places in a word, and how tables and formats write them.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/amdgpu/gcn/word.h"

namespace unkern::gcn {

struct Run {
  std::uint8_t start = 0;
  std::uint8_t count = 0;

  bool operator==(const Run&) const = default;
};

/// The bits of a number, lowest first: "32-40,11".
struct Bits {
  std::array<Run, 4> runs{};

  /// Empty if they lie in too many runs.
  static std::optional<Bits> of(const std::vector<Run>& runs);
  /// Throws Error.
  static Bits parse(std::string_view text);

  std::uint32_t get(const Word& word) const {
    std::uint32_t value = word.get(runs[0].start, runs[0].count);
    for (unsigned i = 1, shift = runs[0].count; i < runs.size() && runs[i].count != 0;
         shift += runs[i++].count) {
      value |= word.get(runs[i].start, runs[i].count) << shift;
    }
    return value;
  }

  /// Sets the bits that are set in `value`, and clears none.
  void add(Word& word, std::uint64_t value) const {
    for (unsigned i = 0; i < runs.size() && runs[i].count != 0; value >>= runs[i++].count)
      word.add(runs[i].start, value & ((std::uint64_t{1} << runs[i].count) - 1));
  }

  Word with(Word word, std::uint32_t value) const {
    word = word & ~mask();
    add(word, value);
    return word;
  }

  bool empty() const { return runs[0].count == 0; }
  unsigned count() const { return runs[0].count + runs[1].count + runs[2].count + runs[3].count; }
  Word mask() const {
    Word word;
    add(word, ~std::uint64_t{0});
    return word;
  }
  std::string text() const;

  bool operator==(const Bits&) const = default;
};

/// Rising. A run ends with its dword.
std::vector<Run> runs_of(const Word& mask);

/// Some bits with their values: "0-8=0xfa 25-31=0x3f".
struct Pattern {
  Word mask;
  Word value;

  /// Throws Error.
  static Pattern parse(std::string_view text);

  bool matches(const Word& word) const { return (word & mask) == value; }
  Word imposed_on(const Word& word) const { return (word & ~mask) | value; }
  /// Where both have a bit, `other` wins.
  Pattern operator+(const Pattern& other) const {
    return {mask | other.mask, other.imposed_on(value)};
  }
  std::string text() const;

  bool operator==(const Pattern&) const = default;
};

/// Patterns with `|` between them; at least one, which may be empty. Throws Error.
std::vector<Pattern> parse_cases(std::string_view text);

inline bool matches_any(const std::vector<Pattern>& patterns, const Word& word) {
  return std::ranges::any_of(patterns, [&](const Pattern& one) { return one.matches(word); });
}

/// Decimal, or hexadecimal after "0x". Throws Error.
std::uint32_t parse_value(std::string_view text);

}  // namespace unkern::gcn
