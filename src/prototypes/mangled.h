// What a C++ name says of a function's parameters.
#pragma once

#include "prototypes/function.h"

namespace unkern::prototypes {

/// Adds what `demangled` shows to what the code has shown.
void add_mangled_evidence(std::string_view demangled, Summary& function);

}  // namespace unkern::prototypes
