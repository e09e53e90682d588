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

/// A variable of a module, as it was when its process ended.
struct Global {
  std::string name;
  std::string bytes;
};

/// These do nothing if the journal cannot be opened, as after the command has ended.
void record(const std::string& journal, Mishap mishap);
void record(const std::string& journal, const Usage& usage);
void record_globals(const std::string& journal, const LoadedModule& module);

struct Summary {
  bool has_fault = false;
  bool could_not_run = false;
  Usage usage;  // the sum of all that were recorded
  std::vector<Global> globals;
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
