// NumPy's .npy files: a header in Python's syntax, and then an array's bytes.
#pragma once

#include <span>
#include <string>

#include "support/bytes.h"

namespace unkern::launching {

struct Npy {
  std::string header;  // all that stands before the data
  Buffer data;
};

/// Throws Error for a damaged file, and for an array whose bytes a kernel cannot use.
Npy read_npy(Bytes file);

/// NumPy's name for the type of the elements, such as "<f4".
std::string_view npy_type(const Npy& array);

/// For an array of one dimension. `type` is NumPy's, such as "<f4".
std::string npy_header(std::string_view type, std::size_t count);

}  // namespace unkern::launching
