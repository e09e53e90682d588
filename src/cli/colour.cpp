#include "cli/colour.h"

#include <algorithm>

#include "support/strings.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

constexpr std::string_view kPlain;
constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kBlue = "1;34";
constexpr std::string_view kMagenta = "35";
constexpr std::string_view kCyan = "36";

/// Moves one line to the output, a token at a time.
class Painter {
 public:
  Painter(std::string_view line, std::string& out) : rest_(line), out_(out) {}

  void paint_table_row() {
    if (!is_digit(rest_.front())) return take(rest_.size(), kBold);
    take(rest_.find(' '), kCyan);
    take(rest_.size(), kPlain);
  }

  void paint_listing_line() {
    if (rest_.starts_with('.')) {
      take(word_size(), rest_.ends_with(':') ? kGreen : kBlue);
      take(rest_.find(" //"), kPlain);
      take(rest_.size(), kFaint);
    } else if (rest_.starts_with(' ')) {
      paint_instruction();
    } else {  // a function's label, or one of cuobjdump's headings
      take(rest_.find(" //"), kGreen);
      take(rest_.size(), kFaint);
    }
  }

 private:
  void paint_instruction() {
    bool in_operands = false;
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        take(rest_.size(), kFaint);
      } else if (rest_.starts_with("/*")) {
        take(size_through("*/"), kFaint);
      } else if (!in_operands && rest_.starts_with('[')) {
        take(size_through("]"), kFaint);
      } else if (!in_operands && rest_.starts_with('@')) {
        take(rest_.find(' '), kYellow);
      } else if (!is_in_bare_name(rest_.front())) {
        take(1, kPlain);
      } else {
        take(word_size(), std::exchange(in_operands, true) ? operand_colour() : kBold);
      }
    }
  }

  std::string_view operand_colour() const {
    if (is_digit(rest_.front())) return kMagenta;
    return rest_.starts_with(".L") || rest_.starts_with('$') ? kGreen : kCyan;
  }

  std::size_t word_size() const {
    return std::ranges::find_if_not(rest_, is_in_bare_name) - rest_.begin();
  }

  std::size_t size_through(std::string_view end) const {
    return std::min(rest_.find(end), rest_.size()) + end.size();
  }

  void take(std::size_t size, std::string_view colour) {
    const std::string_view token = rest_.substr(0, size);
    rest_.remove_prefix(token.size());
    if (colour.empty() || token.empty()) {
      out_ += token;
    } else {
      put(out_, "\x1b[", colour, "m", token, "\x1b[0m");
    }
  }

  std::string_view rest_;
  std::string& out_;
};

std::string paint_lines(std::string_view text, void (Painter::*paint)()) {
  std::string out;
  while (!text.empty()) {
    const bool is_ended = text.find('\n') != std::string_view::npos;
    const std::string_view line = take_until(text, '\n');
    if (!line.empty()) (Painter(line, out).*paint)();
    if (is_ended) out += '\n';
  }
  return out;
}

}  // namespace

std::string colour_listing(std::string_view text) {
  return paint_lines(text, &Painter::paint_listing_line);
}

std::string colour_table(std::string_view text) {
  return paint_lines(text, &Painter::paint_table_row);
}

}  // namespace unkern::cli
