// Running the command that was just built.
#pragma once

#include <string>
#include <vector>

namespace unkern::test {

struct Outcome {
  int status;  // 128 and up for a signal
  std::string out;
  std::string err;
};

struct Setting {
  std::string input = "/dev/null";  // the file that is standard input
  bool terminal = false;            // standard output is one
  std::vector<std::string> environment;
  bool has_reader = true;  // or else standard output is a pipe that is closed already
};

/// The environment holds nothing but the setting's, so no CUDA tool is on the PATH.
Outcome run_unkern(const std::vector<std::string>& arguments, const Setting& setting = {});

}  // namespace unkern::test
