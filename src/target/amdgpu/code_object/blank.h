#pragma once

#include "target/amdgpu/code_object/launch.h"

namespace unkern::amdgpu {

struct BlankFunction {
  std::string name;
  std::uint64_t size;
  std::optional<Launch> launch;  // if it is a kernel
};

/// A constant goes into .rodata, and any other into .data, or into .bss if it has no content.
struct BlankVariable {
  std::string name;
  bool is_constant = false;
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;
  Bytes content;  // its first bytes; the others are zero
};

/// A linked code object of version 4, 5 or 6 with these functions, whose code is still to come.
CodeObject blank_code_object(const TargetId& target, unsigned version,
                             std::span<const BlankFunction> functions,
                             std::span<const BlankVariable> variables = {});

}  // namespace unkern::amdgpu
