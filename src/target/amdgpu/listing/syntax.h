#pragma once

#include "ir/syntax.h"

namespace unkern::amdgpu {

const ir::Syntax& syntax();

}  // namespace unkern::amdgpu
