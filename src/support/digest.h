#pragma once

#include "support/bytes.h"
#include "support/text.h"

namespace unkern {

/// A 64-bit digest that tells edited code from the original, at one multiplication per 16 bytes.
/// It is no defence against forgery. Listings record it, so it must never change.
inline std::uint64_t digest_of(Bytes bytes) {
  constexpr std::uint64_t kLow = 0x9e3779b97f4a7c15;   // the golden ratio's fraction
  constexpr std::uint64_t kHigh = 0x243f6a8885a308d3;  // pi's
  constexpr std::size_t kBlock = 16;

  std::uint64_t state = bytes.size() * kLow;
  const auto absorb = [&](Bytes block) {
    std::uint64_t halves[2] = {};
    std::copy(block.begin(), block.end(), reinterpret_cast<std::uint8_t*>(halves));
    const auto product = __uint128_t{halves[0] ^ kLow} * (halves[1] ^ kHigh ^ state);
    state = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  };
  for (; bytes.size() >= kBlock; bytes = bytes.subspan(kBlock)) absorb(bytes.first(kBlock));
  absorb(bytes);
  return state;
}

/// In 16 hexadecimal digits.
inline std::string digest_text(std::uint64_t digest) {
  std::string digits;
  put_piece(digits, digest, 16);
  return std::string(16 - digits.size(), '0') + digits;
}
inline std::string digest_text(Bytes bytes) { return digest_text(digest_of(bytes)); }

}  // namespace unkern
