#pragma once

#include "target/amdgpu/code_object/launch.h"

namespace unkern::amdgpu {

struct BlankFunction {
  std::string name;
  std::uint64_t size;
  std::optional<Launch> launch;  // if it is a kernel
};

/// A linked code object of version 4, 5 or 6 with these functions, whose code is still to come.
CodeObject blank_code_object(const TargetId& target, unsigned version,
                             std::span<const BlankFunction> functions);

}  // namespace unkern::amdgpu
