// Taking text apart.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace unkern {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
constexpr char to_upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c; }

constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_upper, to_upper);
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// For each character, whether it is among `members`.
constexpr std::array<bool, 256> character_table(std::string_view members) {
  std::array<bool, 256> table{};
  for (const unsigned char c : members) table[c] = true;
  return table;
}

// Removes and returns what stands before the first separator; the separator goes too.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

// The non-empty stretches between separators.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    if (const auto part = take_until(text, separator); !part.empty()) parts.push_back(part);
  }
  return parts;
}

// The number that is the whole of `text`, if it is one and fits.
template <typename Number = std::uint64_t, typename... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base...);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

// Decimal, or hexadecimal after 0x.
inline std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  const bool is_hex = equal_ignoring_case(text.substr(0, 2), "0x");
  return parse_number(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
}

}  // namespace unkern
