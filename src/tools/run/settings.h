// What `unkern run` tells the stand-in for CUDA, through the environment of the program.
#pragma once

#include <string>
#include <vector>

namespace unkern::run {

struct Settings {
  std::string arch;         // empty unless the user has chosen
  std::string likely_arch;  // of the code that lies in the program's file, if any does
  unsigned threads = 0;
  bool races = false;
  bool allow_unwritten = false;
  bool profile = false;
  bool globals = false;
  std::string journal;  // its path; see journal.h

  /// Each is NAME=VALUE.
  std::vector<std::string> to_environment() const;
  static Settings from_environment();
};

/// The value of a variable of the environment; empty if it is not set.
std::string environment(const char* name);

}  // namespace unkern::run
