#pragma once

#include <vector>

#include <unkern/kernel.h>

#include "nvidia/target.h"

namespace unkern::nvidia {

/// Bytes in an instruction from sm_70 on.
inline constexpr std::size_t kInstructionSize = 16;

struct Cubin {
  Target target;
  std::vector<Kernel> kernels;  // one for each .text section, in their order
};

/// The result points into `bytes`. Throws Error.
Cubin read_cubin(Bytes bytes);

}  // namespace unkern::nvidia
