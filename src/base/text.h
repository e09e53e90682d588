// Building text from pieces, and making names from a binary safe to print.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace unkern::base {

/// Prints as "0x1c4".
struct Hex {
  std::uint64_t value;
};

template <typename Text>
void put_piece(Text& out, std::string_view piece) {
  out.append(piece);
}

template <typename Text, std::integral Number>
void put_piece(Text& out, Number number, int radix = 10) {
  static_assert(!std::same_as<Number, char>, "pass a character as a string");
  char digits[20];
  out.append(std::string_view(digits, std::to_chars(digits, std::end(digits), number, radix).ptr));
}

template <typename Text>
void put_piece(Text& out, Hex hex) {
  out.append("0x");
  put_piece(out, hex.value, 16);
}

/// Appends strings, integers and Hex values to a std::string or a TextBuffer.
template <typename Text, typename... Pieces>
void put(Text& out, const Pieces&... pieces) {
  (put_piece(out, pieces), ...);
}

template <typename... Pieces>
std::string concat(const Pieces&... pieces) {
  std::string text;
  put(text, pieces...);
  return text;
}

/// `text` with each byte outside printable ASCII written as \xNN, so that it can neither end a
/// line nor drive a terminal.
std::string printable(std::string_view text);

/// `name` as one token: itself if it is made of [A-Za-z0-9_$.], otherwise in double quotes with
/// \", \\ and \xNN escapes.
std::string quote_name(std::string_view name);

}  // namespace unkern::base
