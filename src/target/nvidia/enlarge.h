#pragma once

#include "ir/target.h"

namespace unkern::nvidia {

/// See ir::Target::enlarge.
ir::Enlargement enlarge(const ir::Function& listed, ir::Placed old, const ir::Room& room);

}  // namespace unkern::nvidia
