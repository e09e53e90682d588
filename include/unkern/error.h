/// @file
/// How bad input is reported.
#pragma once

#include <stdexcept>

namespace unkern {

/// The one exception that unkern throws for bad input. Its message says where, then what:
/// "libfoo.so: image 12 (sm_90): .nv.info at 0x1c4: record runs past the section".
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace unkern
