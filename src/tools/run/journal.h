// What the processes of a run tell `unkern run`. A program may start others, ignore an error, or
// end without cleaning up, so its exit status cannot carry that. Each process appends lines to one
// file in memory, which the command reads when the program has ended.
#pragma once

#include <unkern/device.h>

#include "support/descriptor.h"

namespace unkern::run {

/// What keeps a run from counting as a success.
enum class Mishap {
  kFault,      // in a kernel
  kCannotRun,  // such as a kernel that has only PTX
};

/// These do nothing if the journal cannot be opened, as after the command has ended.
void record(const std::string& journal, Mishap mishap);
void record(const std::string& journal, const Usage& usage);

struct Summary {
  bool has_fault = false;
  bool could_not_run = false;
  Usage usage;  // the sum of all that were recorded
};

class Journal {
 public:
  /// Throws Error.
  Journal();

  /// By which other processes open it.
  std::string path() const;
  Summary read() const;

 private:
  Descriptor file_;
};

}  // namespace unkern::run
