// What blocks and warps remember of mbarriers, bulk copies and warpgroup products.

#pragma once

#include <map>
#include <memory>

#include "target/nvidia/execute/races.h"
#include "target/nvidia/execute/shared_memory.h"

namespace unkern::execute {

/// Bytes of one block that are held until the first of the waits that cover them.
struct HeldBytes {
  SharedMemory* memory;
  std::vector<SharedMemory::Hold> holds;

  void release() {
    for (const SharedMemory::Hold& hold : holds) memory->release(hold);
    holds.clear();
  }
};
using Copies = std::vector<std::shared_ptr<HeldBytes>>;

inline void release_all(Copies& copies) {
  for (const auto& copy : copies) copy->release();
  copies.clear();
}

/// What an mbarrier stands for, beyond the counts that are in its 8 bytes of shared memory.
struct MbarrierPhases {
  Copies current;
  Copies complete;  // of phases that no thread has yet seen to be complete
  VectorClock arrivals;
  VectorClock completed_arrivals;
};

struct Warpgroup {
  static constexpr unsigned kWarps = 4;

  u64 waits = 0;  // for products, of all its warps
  VectorClock clock;
};

struct BlockAsyncWork {
  std::map<u32, MbarrierPhases> mbarriers;  // by offset
  std::array<Warpgroup, 8> warpgroups;
};

struct WarpAsyncWork {
  Copies announced;  // of LDGSTS, which the warp has told an mbarrier of
  std::vector<SharedMemory::Hold> open_stores;
  std::vector<SharedMemory::Hold> open_products;
  std::vector<HeldBytes> product_groups;
  u64 product_waits = 0;
};

}  // namespace unkern::execute
