// One launch of a program, and the threads of the host that work on it.

#pragma once

#include "target/nvidia/execute/heap.h"
#include "target/nvidia/execute/program.h"
#include "target/nvidia/execute/warp.h"

namespace unkern::execute {

/// It does not change while the kernel runs.
struct Launch {
  const Program& program;
  const GlobalMemory& memory;
  const DeviceLimits& limits;
  const DeviceOptions& options;
  Heap& heap;
  Geometry geometry;
  Extent cluster;   // in blocks
  Extent clusters;  // of the grid
  u64 number = 0;
  u32 shared_size = 0;   // of a block, with what the driver keeps at its start
  u32 shared_start = 0;  // of the kernel's own part
  u32 stack_size = 0;
  u64 most_resident = 0;  // clusters
  u64 workspace = 0;      // of a cooperative launch
  std::array<Region, Program::kBanks> banks{};
  std::vector<Row> constants;

  unsigned warps_per_block() const { return (geometry.block.count() + kLanes - 1) / kLanes; }
};

struct Counts {
  u64 executions = 0;
  u64 lanes = 0;
  u64 sectors = 0;
  u64 bank_conflicts = 0;
};

/// What one thread of the host keeps to itself.
struct alignas(64) Worker {
  explicit Worker(const Launch& of);

  /// Empty if none holds the address.
  const Region& region_at(u64 address) {
    Region& known = regions_[(address >> 20) % regions_.size()];
    if (address - known.address >= known.size) look_up(address, known);
    return known;
  }
  void note(unsigned approximation) { approximations[approximation] = 1; }

  const Launch& launch;
  u64 instructions = 0;
  std::vector<u8> approximations;     // whether each has run
  std::vector<Counts> counts;         // for each operation, with `profile`
  std::map<u64, std::string> output;  // by cluster
  u64 output_size = 0;
  alignas(32) std::array<u8, 64> nowhere{};  // what lanes that do not execute point at

 private:
  void look_up(u64 address, Region& known) const;

  std::array<Region, 61> regions_{};
};

/// Runs all blocks, on as many threads as there are workers. Throws KernelFault, which is that of
/// the first cluster that has one, or what `poll` throws.
void run_grid(const Launch& launch, std::span<Worker> workers);

}  // namespace unkern::execute
