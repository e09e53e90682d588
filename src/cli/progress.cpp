#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "cli/output.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

struct {
  bool is_shown = false;
  bool is_line_free = true;
  std::chrono::steady_clock::time_point next;
} progress_state;

/// A line that wraps could not be drawn over.
std::size_t usable_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col - 1 : 79;
}

void print_raw_message(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void draw_progress(std::size_t done, std::size_t total, std::string_view text, bool urgent) {
  constexpr std::size_t kWidth = 20;
  static const bool kIsWanted = ::isatty(STDERR_FILENO) != 0 && !terminal_is_dumb();
  if (!kIsWanted || !progress_state.is_line_free) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < progress_state.next && !urgent) return;
  progress_state.next = now + std::chrono::milliseconds(100);

  std::string bar(done * kWidth / std::max<std::size_t>(total, 1), '#');
  bar.resize(kWidth, '-');
  const std::string line = concat("[", bar, "] ", text);
  print_raw_message(concat(kClearLine, line.substr(0, usable_columns())));
  progress_state.is_shown = true;
}

void clear_progress(bool ends_line) {
  if (std::exchange(progress_state.is_shown, false)) print_raw_message(kClearLine);
  progress_state.is_line_free = ends_line;
}

}  // namespace unkern::cli
