#pragma once

#include "target/amdgpu/code_object/scalar_code.h"

namespace unkern::amdgpu {

/// Follows the addresses in `found`, and those that calls save, to the jumps that take them. Adds
/// to its jump targets and its doubts. Returns whether the code may call a function by a pointer
/// that it has not made itself.
bool find_jumps(const ScalarCode& code, References& found);

}  // namespace unkern::amdgpu
