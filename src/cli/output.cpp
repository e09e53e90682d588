#include "cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "support/output_file.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

struct {
  bool is_shown = false;
  bool is_line_free = true;
  std::chrono::steady_clock::time_point next;
} progress_state;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool terminal_is_dumb() { return environment("TERM") == "dumb"; }
bool colour_is_wanted() { return environment("NO_COLOR").empty() && !terminal_is_dumb(); }

/// A line that wraps could not be drawn over.
std::size_t usable_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col - 1 : 79;
}

void print_message(std::string_view level, std::string_view colour, std::string_view message) {
  clear_progress();
  const bool coloured = ::isatty(STDERR_FILENO) != 0 && colour_is_wanted();
  print_to_stderr(concat("unkern: ", coloured ? colour : "", level, ":",
                         coloured ? "\x1b[0m " : " ", message, "\n"));
}

}  // namespace

void print_to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void print_error(std::string_view message) { print_message("error", "\x1b[1;31m", message); }
void print_warning(std::string_view message) { print_message("warning", "\x1b[1;33m", message); }
void print_note(std::string_view message) { print_message("note", "\x1b[1;36m", message); }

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
  print_to_stderr(concat(kClearLine, line.substr(0, usable_columns())));
  progress_state.is_shown = true;
}

void clear_progress(bool ends_line) {
  if (std::exchange(progress_state.is_shown, false)) print_to_stderr(kClearLine);
  progress_state.is_line_free = ends_line;
}

Status report(const Problems& problems) {
  for (const std::string& warning : problems.warnings) print_warning(warning);
  for (const std::string& error : problems.errors) print_error(error);
  return problems.errors.empty() ? Status::kSuccess : Status::kBadInput;
}

Status write_result(const std::string& path,
                    const std::function<Problems(const TextSink&)>& produce,
                    std::string (*colour)(std::string_view)) {
  OutputFile file(path);
  const bool is_terminal = file.is_terminal();
  const bool coloured = colour != nullptr && is_terminal && colour_is_wanted();
  const Problems problems = produce([&](std::string_view text) {
    if (is_terminal && !text.empty()) clear_progress(text.ends_with('\n'));
    coloured ? file.write(colour(text)) : file.write(text);
  });
  file.commit();
  return report(problems);
}

}  // namespace unkern::cli
