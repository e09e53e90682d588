#include "support/text.h"

namespace unkern {
namespace {

constexpr auto is_printable = [](char c) {
  return static_cast<unsigned char>(c - ' ') <= '~' - ' ';
};

// Mangled names are long, and a loop with no early exit becomes vector compares.
template <typename Predicate>
bool holds_only(std::string_view text, const Predicate& is_wanted) {
  unsigned char others = 0;
  for (const char c : text) others |= static_cast<unsigned char>(!is_wanted(c));
  return others == 0;
}

void append_printable(std::string& out, char c, std::string_view escape) {
  if (is_printable(c)) {
    out += c;
    return;
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  const auto byte = static_cast<unsigned char>(c);
  out.append(escape).append({kDigits[byte >> 4], kDigits[byte & 15]});
}

std::string quote(std::string_view text, std::string_view escape) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    append_printable(out, c, escape);
  }
  out += '"';
  return out;
}

}  // namespace

std::string printable(std::string_view text) {
  if (holds_only(text, is_printable)) return std::string(text);
  std::string out;
  for (const char c : text) append_printable(out, c, "\\x");
  return out;
}

bool is_bare_name(std::string_view name) {
  return !name.empty() && holds_only(name, is_in_bare_name);
}

std::string quote_name(std::string_view name) {
  if (is_bare_name(name)) return std::string(name);
  // With no comment mark inside, a listing survives a tool that strips comments and knows no
  // quotes.
  std::string text = quote(name, "\\x");
  for (std::size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    if (text[at + 1] == '/' || text[at + 1] == '*') text.replace(at, 1, "\\x2f");
  }
  return text;
}

std::string padded(std::string_view text, int width) {
  const std::string blanks(std::max(0, std::abs(width) - static_cast<int>(text.size())), ' ');
  return width < 0 ? concat(text, blanks) : concat(blanks, text);
}

std::string quote_json(std::string_view text) { return quote(text, "\\u00"); }

}  // namespace unkern
