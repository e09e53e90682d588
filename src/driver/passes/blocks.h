#pragma once

#include <unkern/editable.h>

#include "driver/passes/code.h"

namespace unkern::passes {

/// Of the code as it is now.
BasicBlock describe_block(Code& code, ir::BlockIndex index);

}  // namespace unkern::passes
