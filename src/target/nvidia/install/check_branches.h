// Slips in edited code that assemble, and then do not go where they were meant to.
#pragma once

#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/sass/roles.h"

namespace unkern::nvidia {

/// Blames a branch to no instruction.
void check_targets(const ir::Function& listed, sass::Roles& roles);

/// Blames a line that never runs, since the call before it returns to a label behind it.
void check_returns(const ir::Function& listed, sass::Roles& roles);

/// Blames a call whose return address has become a number that does not lead behind it.
void check_return_addresses(const ir::Function& listed, sass::Roles& roles);

}  // namespace unkern::nvidia
