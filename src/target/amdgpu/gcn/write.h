// Writing through a bare pointer. Each may scribble on up to 16 characters behind its text.
#pragma once

#include <charconv>
#include <string_view>

#include "support/hex_digits.h"

namespace unkern::gcn {

inline char* write(char* out, std::string_view text) {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

inline char* write_decimal(char* out, std::int32_t value) {
  return std::to_chars(out, out + 16, value).ptr;
}

inline char* write_hex(char* out, std::uint64_t value) {
  out = write(out, "0x");
  if (value >> 32 != 0) return unkern::write_hex(out, value, 1);
  const unsigned digits = hex_digits(value, 1);
  write_hex32(out, value << (32 - 4 * digits));
  return out + digits;
}

}  // namespace unkern::gcn
