// What a C++ name says of a function's parameters.
#pragma once

#include "tools/prototypes/function.h"

namespace unkern::prototypes {

/// Adds what `symbol` shows, if it is mangled, to what the code and its callers have shown.
void add_mangled_evidence(std::string_view symbol, Summary& function);

}  // namespace unkern::prototypes
