// An instruction word of up to 128 bits, and sets of its bits.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace unkern::isa {

__extension__ using Word = unsigned __int128;

inline constexpr unsigned kWordBits = 128;

constexpr Word bit(unsigned index) { return Word{1} << index; }

constexpr Word bit_range(unsigned first, unsigned count) {
  return (count >= kWordBits ? ~Word{0} : bit(count) - 1) << first;
}

constexpr std::uint64_t low_half(Word word) { return static_cast<std::uint64_t>(word); }
constexpr std::uint64_t high_half(Word word) { return static_cast<std::uint64_t>(word >> 64); }

constexpr unsigned count_bits(Word word) {
  return static_cast<unsigned>(std::popcount(low_half(word)) + std::popcount(high_half(word)));
}

constexpr Word lowest_bit(Word word) { return word & -word; }

// `word`, with the bits under `mask` taken from `source`.
constexpr Word blend(Word word, Word mask, Word source) { return (word & ~mask) | (source & mask); }

// Spreads the low bits of `value` over `mask`, lowest first.
Word deposit(Word value, Word mask);
// The inverse of deposit.
Word gather(Word word, Word mask);

// Each set bit as a word of its own, lowest first.
std::vector<Word> single_bits(Word mask);

struct BitRun {
  unsigned first;
  unsigned count;
};
std::vector<BitRun> runs_of(Word mask);

// The words that have `value` under `mask`.
struct Pattern {
  Word mask = 0;
  Word value = 0;

  constexpr bool matches(Word word) const { return ((word ^ value) & mask) == 0; }
  constexpr bool overlaps(const Pattern& other) const {
    return ((value ^ other.value) & mask & other.mask) == 0;
  }
  auto operator<=>(const Pattern&) const = default;
};

struct WordHash {
  std::size_t operator()(Word word) const {
    const Word product =
        Word{low_half(word) ^ 0x9e3779b97f4a7c15} * (high_half(word) ^ 0xd6e8feb86659fd93);
    return low_half(product) ^ high_half(product);
  }
};

// "0x1f", padded with zeros to `digits`.
std::string to_hex(Word word, unsigned digits = 1);
std::optional<Word> parse_hex(std::string_view text);

// "0-11,91"
std::string format_bits(Word mask);
std::optional<Word> parse_bits(std::string_view text);

// "0-11,91=0x1210": the value is the bits, gathered.
std::string format_pattern(const Pattern& pattern);

}  // namespace unkern::isa
