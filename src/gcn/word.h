// The bits of one instruction. Image instructions have up to 160, more than an isa::Word.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <cstring>

namespace unkern::gcn {

struct Word {
  static constexpr unsigned kMostBytes = 20;

  std::array<std::uint64_t, 4> parts{};  // the last is spare, for reads that start near the end

  static Word ones(unsigned start, unsigned count) {
    Word word;
    for (unsigned bit = start; bit < start + count; ++bit) word.flip(bit);
    return word;
  }

  std::uint8_t* bytes() { return reinterpret_cast<std::uint8_t*>(parts.data()); }
  const std::uint8_t* bytes() const { return reinterpret_cast<const std::uint8_t*>(parts.data()); }

  /// `count` is at most 32.
  std::uint32_t get(unsigned start, unsigned count) const {
    return window(start) >> start % 8 & ((std::uint64_t{1} << count) - 1);
  }

  void set(unsigned start, unsigned count, std::uint32_t value) {
    const std::uint64_t mask = ((std::uint64_t{1} << count) - 1) << start % 8;
    const std::uint64_t bits = (window(start) & ~mask) | (std::uint64_t{value} << start % 8 & mask);
    std::memcpy(bytes() + start / 8, &bits, sizeof bits);
  }

  bool test(unsigned bit) const { return (parts[bit / 64] >> bit % 64 & 1) != 0; }
  void flip(unsigned bit) { parts[bit / 64] ^= std::uint64_t{1} << bit % 64; }
  bool any() const { return (parts[0] | parts[1] | parts[2]) != 0; }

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
  auto operator<=>(const Word&) const = default;

 private:
  std::uint64_t window(unsigned start) const {
    std::uint64_t bits;
    std::memcpy(&bits, bytes() + start / 8, sizeof bits);
    return bits;
  }
};

}  // namespace unkern::gcn
