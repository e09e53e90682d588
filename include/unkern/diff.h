/// @file
/// What has changed between two builds.
#pragma once

#include <unkern/disassemble.h>

namespace unkern {

/// What does not count as a change.
struct Ignored {
  bool control_codes = false;  ///< with `.reuse`
  bool registers = false;      ///< their numbers
};

/// For diff().
struct DiffOptions : DecodeOptions {
  Ignored ignored;
  unsigned context = 3;  ///< lines around each change
  bool json = false;
};

/// Counts of kernels.
struct Differences {
  std::size_t same = 0;
  std::size_t changed = 0;
  std::size_t added = 0;
  std::size_t removed = 0;
  std::size_t data = 0;  ///< and of the modules' variables that are changed, added or removed
  Problems problems;
  std::size_t proved = 0;  ///< of the changed kernels, those that compute the same
};

/// Pairs the selected kernels by name and architecture, or by name alone if each file has one
/// architecture, and writes how they and their modules' data differ. Moved addresses and renumbered
/// labels are no change.
Differences diff(const Binary& before, const Binary& after, const DiffOptions& options,
                 const TextSink& sink);

}  // namespace unkern
