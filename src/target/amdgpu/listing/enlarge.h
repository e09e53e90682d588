// Giving a kernel another argument, more LDS or more scratch, by rewriting its two blocks.
#pragma once

#include "ir/target.h"

namespace unkern::amdgpu {

/// Both throw Error.
ir::Enlargement enlarge(const ir::Function& listed, const ir::Room& room);

/// What a launch adds to a kernel's LDS starts where the static part ends, and the code holds that
/// address as a plain number. So this refuses a kernel that shows any sign of using it.
void refuse_dynamic_lds(const ir::Function& lifted, const Kernel& kernel);

}  // namespace unkern::amdgpu
