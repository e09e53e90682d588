// From what is known of a function to its parameters and its result.
#pragma once

#include <unkern/prototypes.h>

#include "prototypes/function.h"

namespace unkern::prototypes {

/// "rdi", "xmm0" or "stack+0".
std::string location_of(unsigned input);
std::string_view register_name(Register r);

/// Fills in all of `prototype` but the export that it is for.
void describe(const Summary& function, Prototype& prototype);

}  // namespace unkern::prototypes
