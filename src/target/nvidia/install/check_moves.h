// A listing says what must not move, and has a label for each address that may. One whose `.fixed`
// lines were deleted, or that an earlier release printed, says less than the old code does.
#pragma once

#include "ir/installer.h"
#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/sass/printer.h"

namespace unkern::nvidia {

/// Blames an edit that moves a place of the old code, and leaves behind what may refer to it.
void check_moves(const ir::Function& listed, ir::Placed old, sass::Printer& printer);

}  // namespace unkern::nvidia
