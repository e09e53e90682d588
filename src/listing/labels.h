#pragma once

#include <vector>

#include <unkern/kernel.h>

#include "sass/printer.h"

namespace unkern::listing {

/// A label for each function inside `kernel`: its name, changed only as far as it takes to make
/// all of them distinct from each other and from the printer's own.
std::vector<sass::Symbol> label_functions(const Kernel& kernel);

}  // namespace unkern::listing
