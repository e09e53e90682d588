// Building text from pieces, and making names from a binary safe to print.
#pragma once

#include <concepts>
#include <string>

#include "support/strings.h"

namespace unkern {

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

inline constexpr auto kInBareName =
    character_table("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$.");

/// One of [A-Za-z0-9_$.].
inline constexpr auto is_in_bare_name = [](char c) {
  return kInBareName[static_cast<unsigned char>(c)];
};

/// Whether it is made of those, and not empty.
bool is_bare_name(std::string_view name);

/// `name` as one token: itself if it is made of those characters, otherwise in double quotes with
/// \", \\ and \xNN escapes.
std::string quote_name(std::string_view name);

/// `text` as a JSON string. It need not be UTF-8, so each byte outside ASCII becomes \u00NN.
std::string quote_json(std::string_view text);

/// `text` with blanks before it up to `width`, or after it if `width` is negative.
std::string padded(std::string_view text, int width);

/// "1 image", "2 images".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

template <typename Range>
std::string join(const Range& pieces, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& piece : pieces) put(text, std::exchange(before, separator), piece);
  return text;
}

}  // namespace unkern
