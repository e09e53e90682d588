// AMD's processors, from gfx6 on.

#pragma once

#include "ir/target.h"

namespace unkern::amdgpu {

extern const ir::Vendor kVendor;

/// With no table, it is for an image that does not say its processor.
std::shared_ptr<ir::Target> make_target(const std::optional<Table>& table);

/// Throws Error for such an image, with the options that name a processor.
[[noreturn]] void ask_for_processor();

}  // namespace unkern::amdgpu
