// Results go to standard output or -o, and messages to standard error.
#pragma once

#include <string_view>

#include <unkern/selection.h>

#include "cli/command.h"

namespace unkern::cli {

void print_to_stderr(std::string_view text);

void print_error(std::string_view message);
void print_warning(std::string_view message);
void print_note(std::string_view message);

/// If standard error is a terminal, draws a bar and `text` over the line before, unless that is
/// only a moment old and this one is not `urgent`. One thread at a time may draw or clear.
void draw_progress(std::size_t done, std::size_t total, std::string_view text, bool urgent = false);

/// To be called before anything else goes to the terminal. No bar is drawn into an unfinished line.
void clear_progress(bool ends_line = true);

/// Prints the problems, and returns the status that they call for.
Status report(const Problems& problems);

/// Runs `produce` with a sink that writes to `path`, or to standard output for "-", then reports
/// its problems. If it throws, no file appears. Text for a terminal passes through `colour`.
Status write_result(const std::string& path,
                    const std::function<Problems(const TextSink&)>& produce,
                    std::string (*colour)(std::string_view) = nullptr);

}  // namespace unkern::cli
