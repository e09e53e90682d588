// The bits of one instruction. Image instructions have up to 160, more than an isa::Word.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace unkern::gcn {

/// No field crosses from one dword to the next.
struct Word {
  static constexpr unsigned kMostBytes = 20;
  /// A bit that is always clear, for what an operand does not have.
  static constexpr std::uint8_t kNoBit = 191;

  std::array<std::uint64_t, 3> parts{};

  static Word ones(unsigned start, unsigned count) {
    Word word;
    for (unsigned bit = start; bit < start + count; ++bit) word.flip(bit);
    return word;
  }

  std::uint8_t* bytes() { return reinterpret_cast<std::uint8_t*>(parts.data()); }
  const std::uint8_t* bytes() const { return reinterpret_cast<const std::uint8_t*>(parts.data()); }

  /// `count` is at most 32.
  std::uint32_t get(unsigned start, unsigned count) const {
    return parts[start / 64] >> start % 64 & ((std::uint64_t{1} << count) - 1);
  }
  /// Sets the bits that are set in `value`, and clears none.
  void add(unsigned start, std::uint64_t value) { parts[start / 64] |= value << start % 64; }

  bool test(unsigned bit) const { return (parts[bit / 64] >> bit % 64 & 1) != 0; }
  void flip(unsigned bit) { parts[bit / 64] ^= std::uint64_t{1} << bit % 64; }
  bool any() const { return (parts[0] | parts[1] | parts[2]) != 0; }
  int count() const {
    return std::popcount(parts[0]) + std::popcount(parts[1]) + std::popcount(parts[2]);
  }

  friend Word operator&(const Word& a, const Word& b) {
    return {{a.parts[0] & b.parts[0], a.parts[1] & b.parts[1], a.parts[2] & b.parts[2]}};
  }
  friend Word operator|(const Word& a, const Word& b) {
    return {{a.parts[0] | b.parts[0], a.parts[1] | b.parts[1], a.parts[2] | b.parts[2]}};
  }
  friend Word operator^(const Word& a, const Word& b) {
    return {{a.parts[0] ^ b.parts[0], a.parts[1] ^ b.parts[1], a.parts[2] ^ b.parts[2]}};
  }
  Word operator~() const { return {{~parts[0], ~parts[1], ~parts[2]}}; }
  bool operator==(const Word&) const = default;
};

}  // namespace unkern::gcn
