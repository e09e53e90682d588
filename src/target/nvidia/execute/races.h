// Races in shared memory, by vector clocks.
//
// Each warp has a clock, and learns those of others wherever it synchronises with them. Two
// accesses race if one writes and the later warp has not learned of the earlier access. The threads
// of one warp count as ordered, since the compiler leaves no trace of a `__syncwarp` that it finds
// needless.

#pragma once

#include <optional>
#include <vector>

#include "target/nvidia/execute/action.h"

namespace unkern::execute {

using VectorClock = std::vector<u32>;

enum class Use : u8 { kRead, kWrite, kAtomic };

/// Of one cluster. Warps go by their rank in it.
class Races {
 public:
  struct Access {
    const Operation* operation = nullptr;
    u32 time = 0;
    u16 warp = 0;
    u8 lane = 0;
    Use use = Use::kRead;
  };

  void reset(unsigned warps, unsigned blocks, u32 shared_size);

  /// What the warp has done so far comes before all that follows an `acquire` of that clock.
  void release(unsigned warp, VectorClock& into);
  void acquire(unsigned warp, const VectorClock& from);
  /// Atomics may be what a lock is made of, so they order each other.
  void synchronise_by_atomic(unsigned warp);

  /// Notes the access, and returns an earlier one that it races with. A write that changes nothing
  /// races with no other write. A read of what an atomic has left comes after that atomic.
  std::optional<Access> access(Access now, unsigned block, u32 offset, u32 size,
                               bool changes = true);
  bool has_any_written(unsigned block, u32 offset, u32 size) const;
  /// For asynchronous copies, whose order is checked by their holds.
  void mark_written(unsigned block, u32 offset, u32 size);

 private:
  struct Shadow {
    Access write;
    std::array<Access, 2> reads;  // the latest of two warps
    bool is_written = false;
  };

  bool is_before(const Access& earlier, unsigned warp) const {
    return earlier.warp == warp || earlier.time <= clocks_[warp][earlier.warp];
  }

  std::vector<VectorClock> clocks_;
  VectorClock atomics_;
  std::vector<std::vector<Shadow>> shadows_;
};

}  // namespace unkern::execute
