#pragma once

#include "amd/launch.h"

namespace unkern::amd {

struct BlankFunction {
  std::string name;
  std::uint64_t size;
  std::optional<Launch> launch;  // if it is a kernel
};

/// A linked code object of version 4, 5 or 6 with these functions, whose code is still to come.
CodeObject blank_code_object(const Target& target, unsigned version,
                             std::span<const BlankFunction> functions);

}  // namespace unkern::amd
