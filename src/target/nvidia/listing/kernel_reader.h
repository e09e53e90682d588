#pragma once

#include "target/nvidia/sass/assembler.h"

namespace unkern::nvidia {

/// Assembles a function, and reads its directives into a KernelInfo.
void read_kernel(sass::Assembler& assembler, ir::Function& listed, Faults& faults);

}  // namespace unkern::nvidia
