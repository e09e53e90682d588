#include "base/text.h"

#include <algorithm>
#include <array>

namespace unkern::base {
namespace {

constexpr auto kInBareName = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c :
       std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$.")) {
    table[c] = true;
  }
  return table;
}();

bool is_printable(char c) { return c >= ' ' && c <= '~'; }

void append_printable(std::string& out, char c) {
  if (is_printable(c)) {
    out += c;
    return;
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  const auto byte = static_cast<unsigned char>(c);
  out += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
}

}  // namespace

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, is_printable)) return std::string(text);
  std::string out;
  for (const char c : text) append_printable(out, c);
  return out;
}

std::string quote_name(std::string_view name) {
  if (!name.empty() && std::ranges::all_of(name, [](unsigned char c) { return kInBareName[c]; })) {
    return std::string(name);
  }
  std::string out = "\"";
  for (const char c : name) {
    if (c == '"' || c == '\\') out += '\\';
    append_printable(out, c);
  }
  return out += '"';
}

}  // namespace unkern::base
