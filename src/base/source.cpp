#include "base/source.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"

namespace unkern::base {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kLongestExcerpt = 200;

bool is_blank(char c) { return c == ' ' || c == '\t'; }

}  // namespace

Source::Source(std::string_view text, std::string name)
    : text_(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0)),
      name_(std::move(name)),
      code_(text_) {
  if (text_.find('\0') != std::string_view::npos) {
    base::fail(name_, ": holds NUL bytes, so it is a binary or UTF-16; a listing is UTF-8 text");
  }
  for (std::size_t at = 0; (at = code_.find('\r', at)) != std::string::npos; ++at) {
    code_[at] = code_[at + 1] == '\n' ? ' ' : '\n';
  }
  blank_out_comments();
}

void Source::blank_out_comments() {
  const std::string_view code = code_;
  for (std::size_t at = 0; (at += std::strcspn(code.data() + at, "/\"")) < code.size();) {
    const std::string_view rest = code.substr(at);
    std::size_t size = 0;
    if (rest.starts_with("//")) {
      size = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      size = rest.find("*/", 2);
      if (size == std::string_view::npos) fail(rest.data(), "this comment is never closed");
      size += 2;
    } else {
      at += std::max<std::size_t>(name_size(rest), 1);
      continue;
    }
    std::replace_if(&code_[at], &code_[at + size], [](char c) { return c != '\n'; }, ' ');
    at += size;
  }
}

std::string_view Source::take_line(std::string_view& rest) {
  std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  while (!line.empty() && is_blank(line.front())) line.remove_prefix(1);
  while (!line.empty() && is_blank(line.back())) line.remove_suffix(1);
  return line;
}

void Source::fail(const char* at, std::string_view problem) const {
  const std::string_view before(code_.data(), at);
  const std::size_t start = before.rfind('\n') + 1;
  const std::size_t column = before.size() - start;
  const std::size_t skipped = column - std::min(column, kLongestExcerpt / 2);
  std::string excerpt(text_.substr(start + skipped, kLongestExcerpt));
  excerpt.resize(std::min(excerpt.find_first_of("\r\n"), excerpt.size()));
  std::ranges::replace(excerpt, '\t', ' ');
  const std::string indent(printable(excerpt.substr(0, column - skipped)).size(), ' ');
  base::fail(name_, ":", std::ranges::count(before, '\n') + 1, ":", column + 1, ": ",
             printable(problem), "\n", printable(excerpt), "\n", indent, "^");
}

std::size_t name_size(std::string_view text) {
  if (!text.starts_with('"')) {
    return static_cast<std::size_t>(std::ranges::find_if_not(text, is_in_bare_name) - text.begin());
  }
  for (std::size_t at = 1; at < text.size() && text[at] != '\n'; at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') return at + 1;
  }
  return 0;
}

}  // namespace unkern::base
