#pragma once

#include "conversions.h"

namespace unkern::python {

/// `load`, and the classes that it leads to.
void define_editing(nb::module_& module);

/// `disassemble` and `assemble`.
void define_text(nb::module_& module);

}  // namespace unkern::python
