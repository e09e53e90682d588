#pragma once

#include "target/amdgpu/install/edit.h"

namespace unkern::amdgpu {

/// Adds to the listing's risks, if its kernel preloads arguments and one kind of firmware would
/// enter it in the wrong place or pass over a new line.
void check_second_entry(const Edit& edit);

}  // namespace unkern::amdgpu
