#pragma once

#include <string>

#include "support/bytes.h"

namespace unkern {

struct Outcome {
  bool succeeded;
  bool interrupted;  // by someone, as opposed to a crash
  std::string output;
  std::string errors;

  /// To end a message with: a colon and the first line of the errors, if there are any.
  std::string complaint() const;
};

/// Runs a program from the PATH, with no shell, and with `input` as a file on its standard input.
/// Throws Error if it cannot be started, or takes far longer than so much input should.
Outcome run_program(std::vector<std::string> command, Bytes input = {});

}  // namespace unkern
