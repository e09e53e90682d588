#include "tools/prototypes/format.h"

#include "tools/prototypes/identifier.h"

namespace unkern::prototypes {
namespace {

using FieldKind = Format::Field::Kind;

constexpr std::size_t kLongestFormat = 2048;

std::string_view leading_text(Bytes bytes) {
  const std::string_view text = as_text(bytes).substr(0, kLongestFormat);
  const auto* end = std::ranges::find_if(
      text, [](char c) { return (c < ' ' || c > '~') && c != '\n' && c != '\t'; });
  return end != text.end() && *end == '\0' ? std::string_view(text.begin(), end) : "";
}

std::string_view name_ending(std::string_view before) {
  if (before.ends_with("0x")) before.remove_suffix(2);
  before = before.substr(0, before.find_last_not_of("[('\" ") + 1);
  if (!before.ends_with('=')) return {};
  before = before.substr(0, before.find_last_not_of("= ") + 1);
  std::size_t start = before.size();
  while (start > 0 && is_in_identifier(before[start - 1])) --start;
  return is_identifier(before.substr(start)) ? before.substr(start) : "";
}

std::vector<Format::Field> brace_fields(std::string_view text) {
  std::vector<Format::Field> fields;
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 2)) {
    if (text.substr(at).starts_with("{{")) continue;
    const std::size_t end = text.find('}', at);
    if (end == std::string_view::npos || (end != at + 1 && text[at + 1] != ':')) return {};
    const bool is_address = text[end - 1] == 'p' || (text[end - 1] | 0x20) == 'x';
    fields.push_back(
        {name_ending(text.substr(0, at)), is_address ? FieldKind::kPointer : FieldKind::kAny});
  }
  return fields;
}

std::vector<Format::Field> percent_fields(std::string_view text) {
  const auto is_among = [](char c, std::string_view set) {
    return set.find(c) != std::string_view::npos;
  };
  std::vector<Format::Field> fields;
  for (std::size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%', at + 1)) {
    const std::string_view name = name_ending(text.substr(0, at));
    for (++at; at < text.size() && is_among(text[at], "-+ #'0123456789.*hljzt"); ++at) {
      if (text[at] == '*') fields.push_back({"", FieldKind::kInteger});
    }
    if (at == text.size() || !is_among(text[at], "%diuocxXspnaAeEfFgG")) return {};
    if (text[at] == '%') continue;
    fields.push_back({name, is_among(text[at], "diuoc") ? FieldKind::kInteger
                            : is_among(text[at], "xX")  ? FieldKind::kAny
                            : is_among(text[at], "spn") ? FieldKind::kPointer
                                                        : FieldKind::kFloat});
  }
  return fields;
}

}  // namespace

Format parse_format(Bytes bytes) {
  const std::string_view text = leading_text(bytes);
  Format format{.length = text.size(), .fields = percent_fields(text)};
  if (format.fields.empty()) {
    format.fields = brace_fields(text);
    format.has_braces = true;
  }
  return format;
}

}  // namespace unkern::prototypes
