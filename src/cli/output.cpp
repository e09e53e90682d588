#include "cli/output.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cli/progress.h"
#include "support/output_file.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void print_message(std::string_view level, std::string_view colour, std::string_view message) {
  clear_progress();
  const bool coloured = ::isatty(STDERR_FILENO) != 0 && colour_is_wanted();
  const std::string line = concat("unkern: ", coloured ? colour : "", level, ":",
                                  coloured ? "\x1b[0m " : " ", message, "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace

bool terminal_is_dumb() { return environment("TERM") == "dumb"; }
bool colour_is_wanted() { return environment("NO_COLOR").empty() && !terminal_is_dumb(); }

void print_error(std::string_view message) { print_message("error", "\x1b[1;31m", message); }
void print_warning(std::string_view message) { print_message("warning", "\x1b[1;33m", message); }
void print_note(std::string_view message) { print_message("note", "\x1b[1;36m", message); }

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
