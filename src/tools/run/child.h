// Starting a program with the stand-in for CUDA preloaded, and waiting for it.
#pragma once

#include <filesystem>

#include "tools/run/settings.h"

namespace unkern::run {

/// As a shell finds it. Throws Error if there is none.
std::filesystem::path find_program(const std::string& name);

struct Ending {
  int status = 0;  // 128 plus the signal, if one has ended it
  int signal = 0;
};

/// The program shares the caller's standard streams, and gets the signals that are sent to the
/// caller to end it. Throws Error if it cannot be started.
Ending run_child(const std::filesystem::path& program, std::vector<std::string> arguments,
                 const Settings& settings);

}  // namespace unkern::run
