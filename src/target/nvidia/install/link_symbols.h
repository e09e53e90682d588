#pragma once

#include "ir/function.h"
#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::nvidia {

/// Writes into the function's code the offsets of the constants that its operands name, and checks
/// that those with `32@lo` and `32@hi` name global variables.
void link_symbols(const EditableCubin& cubin, const ir::Function& listed, Faults& faults);

}  // namespace unkern::nvidia
