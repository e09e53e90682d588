#pragma once

#include <vector>

#include <unkern/kernel.h>

#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/sass/code.h"

namespace unkern::nvidia {

/// A label for each of the functions, which are by offset, that starts at a line of the code. The
/// labels differ from each other, and from all that the printer makes up.
std::vector<sass::Symbol> label_functions(std::span<const InnerFunction> functions,
                                          CodeExtent code);

}  // namespace unkern::nvidia
