/// @file
/// What the operations on a whole file take and give.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace unkern {

namespace input {
class Matches;
}  // namespace input

/// Which kernels to work on. A kernel must answer to some item of every list that is not empty.
struct Selection {
  std::vector<std::string> archs;  ///< "sm_90" also selects "sm_90a"
  std::vector<std::size_t> images;
  std::vector<std::string> ids;    ///< "IMAGE.N"
  std::vector<std::string> names;  ///< mangled, demangled with or without parameters, or a glob
};

/// What every operation on a whole Binary takes.
struct Scope {
  Selection selection;
  unsigned threads = 0;               ///< 0 is all; results do not depend on it
  input::Matches* matches = nullptr;  ///< the command's, where a selection spans several files
};

/// What went wrong in an operation that still had something to show. An operation that has
/// nothing to show throws Error instead.
struct Problems {
  std::vector<std::string> errors;    ///< corrupt images, and names that match nothing
  std::vector<std::string> warnings;  ///< images passed over for want of a table
};

/// Receives text piece by piece, in order, one call at a time, on any thread.
using TextSink = std::function<void(std::string_view text)>;

}  // namespace unkern
