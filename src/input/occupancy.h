#pragma once

#include <unkern/kernel.h>

namespace unkern::input {

/// How many warps an SM holds at once, or how many waves a SIMD does, with blocks of 256 threads.
struct Occupancy {
  unsigned warps = 0;
  unsigned most = 0;
  std::string_view limit;  // "registers", "shared memory", or empty if it is full
};

/// How many warps with so many registers a thread fit a quarter of an SM, or a SIMD.
unsigned warps_by_registers(std::string_view arch, unsigned registers, unsigned wave_size);

/// It leaves out shared memory that the launch asks for.
Occupancy occupancy_of(const Kernel& kernel, std::string_view arch);

}  // namespace unkern::input
