// The functions that ISO C, POSIX and the C++ ABI define. A library's imports have no code to read,
// and for these none is needed.
#pragma once

#include "tools/prototypes/function.h"

namespace unkern::prototypes {

/// Fills in `function` and returns true, if `name` is one of them.
bool describe_standard(std::string_view name, Summary& function);

}  // namespace unkern::prototypes
