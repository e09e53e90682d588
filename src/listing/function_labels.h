#pragma once

#include <vector>

#include <unkern/kernel.h>

#include "sass/code.h"

namespace unkern::listing {

/// A label for each of the functions, which are by offset, that starts at a line of the code. The
/// labels differ from each other, and from all that the printer makes up.
std::vector<sass::Symbol> label_functions(std::span<const InnerFunction> functions,
                                          std::uint64_t code_size);

}  // namespace unkern::listing
