#pragma once

#include <unkern/kernel.h>

#include "ir/target.h"

namespace unkern::analysis {

/// How many warps an SM holds at once, or how many waves a SIMD does, with blocks of 256 threads.
struct Occupancy {
  unsigned warps = 0;
  unsigned most = 0;
  std::string_view limit;  // "registers", "shared memory", or empty if it is full
};

/// How many threads of a block the kernel's registers leave room for.
std::uint64_t most_threads(const Kernel& kernel, const ir::Capacity& capacity);

/// It leaves out shared memory that the launch asks for.
Occupancy occupancy_of(const Kernel& kernel, const ir::Capacity& capacity);

}  // namespace unkern::analysis
