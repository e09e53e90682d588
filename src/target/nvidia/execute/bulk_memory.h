// Runs of bytes that a copy reads or writes as a whole, with all that is checked on the way.

#pragma once

#include "target/nvidia/execute/atomics.h"
#include "target/nvidia/execute/mbarriers.h"

namespace unkern::execute {

/// How a copy combines its bytes with those that are there.
struct Reduction {
  Update update;
  bool keeps_subnormals = false;  // of floats, which an Update flushes
};

/// Copies if `reduction` is null, and otherwise reduces element by element and atomically.
void deliver(const Reduction* reduction, std::span<const u8> from, u8* to);

/// The asynchronous work that one lane issues. Its functions throw Trap.
class Copier {
 public:
  Copier(Warp& warp, Mask mask) : warp_(warp), lane_(first_lane(mask)) {}

  unsigned lane() const { return lane_; }
  void require_aligned(u64 address, u32 alignment, std::string_view space) const;

  std::span<u8> global(u64 address, u64 size, Use use) const;
  /// In the block's own shared memory. They are held until a wait for the warp's next group of
  /// stores.
  std::span<const u8> stored(u32 address, u32 size) const;
  /// The same for a copy within the cluster, until a wait for that mbarrier.
  std::span<const u8> sent(u32 address, u32 size, u32 mbarrier) const;

  /// Puts them into a block's shared memory, holds them there, and counts them at its mbarrier.
  void land(std::span<const u8> bytes, u32 address, u32 mbarrier,
            const Reduction* reduction = nullptr) const;
  /// The same at the same offsets of each block that has a bit in `blocks`.
  void land_in_each(std::span<const u8> bytes, u32 address, u32 mbarrier, u32 blocks) const;

 private:
  SharedMemory::Hold hold_source(u32 address, u32 size) const;

  Warp& warp_;
  unsigned lane_;
};

/// The uniform registers that start at the one in `[UR4]`.
In<> take_bracketed(Decoder& d, unsigned rows);
/// A last operand such as `desc[UR4]`, which only advises the caches.
void ignore_cache_policy(Decoder& d);

/// Where a byte lies in shared memory that is swizzled over a span of 32, 64 or 128 bytes, or of
/// 16, which changes nothing.
constexpr u32 swizzled(u32 address, u32 span) { return address ^ (address >> 3 & (span - 16)); }

}  // namespace unkern::execute
