#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace unkern {

/// 16 or more for what is no digit. std::from_chars would take a twentieth of the assembler's time.
inline unsigned hex_value(char c) {
  static constexpr auto kValues = [] {
    std::array<std::uint8_t, 256> values{};
    values.fill(16);
    for (std::uint8_t i = 0; i < 16; ++i)
      values["0123456789abcdef"[i]] = values["0123456789ABCDEF"[i]] = i;
    return values;
  }();
  return kValues[static_cast<unsigned char>(c)];
}

/// Writes all eight digits, without a branch or a look-up: each nibble moves to a byte of its own.
inline char* write_hex32(char* out, std::uint32_t value) {
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  std::uint64_t digits = value;
  digits = (digits | digits << 16) & 0x0000ffff0000ffff;
  digits = (digits | digits << 8) & 0x00ff00ff00ff00ff;
  digits = (digits | digits << 4) & 15 * kEachByte;
  const std::uint64_t is_letter = (digits + 6 * kEachByte) >> 4 & kEachByte;
  digits = __builtin_bswap64(digits + '0' * kEachByte + is_letter * ('a' - '0' - 10));
  std::memcpy(out, &digits, sizeof digits);
  return out + sizeof digits;
}

inline char* write_hex64(char* out, std::uint64_t value) {
  return write_hex32(write_hex32(out, value >> 32), static_cast<std::uint32_t>(value));
}

inline unsigned hex_digits(std::uint64_t value, unsigned least) {
  return std::max<unsigned>((std::bit_width(value) + 3) / 4, least);
}

/// Writes at least `least_digits` digits, and may scribble on up to 16 characters.
inline char* write_hex(char* out, std::uint64_t value, unsigned least_digits) {
  const unsigned digits = hex_digits(value, least_digits);
  write_hex64(out, value << (64 - 4 * digits));
  return out + digits;
}

}  // namespace unkern
