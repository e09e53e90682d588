// A block's shared memory, and which of it asynchronous work still holds.
//
// A copy takes place when it is issued. Its bytes then count as *held* until the wait that covers
// it, and touching them before that stops the run. A missing wait thus always shows.

#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "target/nvidia/execute/lanes.h"

namespace unkern::execute {

/// From sm_90, the top byte of a shared address is the rank of its block in the cluster.
inline constexpr unsigned kRankShift = 24;

/// Where `%reserved_smem_offset_1` leads: the driver's bytes in which cooperative groups of several
/// warps meet. They lie far behind the kernel's own, so that no overrun lands in them.
inline constexpr u32 kScratchOffset = 0xfff000;

class SharedMemory {
 public:
  enum Direction : u8 { kIncoming, kOutgoing };

  struct Hold {
    u32 offset;
    u32 size;
    Direction direction;
  };

  void reset(u32 size) {
    size_ = size;
    rows_.assign(size / sizeof(Row) + 1, {});
    if (holds_ != 0 || counts_[0].size() != rows_.size() * kLanes) {
      for (std::vector<u8>& counts : counts_) counts.assign(rows_.size() * kLanes, 0);
    }
    holds_ = 0;
    scratch_ = {};
  }

  u8* bytes() { return reinterpret_cast<u8*>(rows_.data()); }
  u32 size() const { return size_; }
  /// Null if the offset lies elsewhere.
  u8* in_scratch(u32 offset) {
    return offset - kScratchOffset < scratch_.size() ? &scratch_[offset - kScratchOffset] : nullptr;
  }

  void hold(const Hold& hold) { count(hold, 1); }
  void release(const Hold& hold) { count(hold, -1); }
  bool has_holds() const { return holds_ != 0; }
  /// For each word, how many copies hold it.
  const u8* holders(Direction direction) const { return counts_[direction].data(); }
  bool is_held(u32 offset, u32 size, Direction direction) const {
    const u8* first = holders(direction) + offset / 4;
    return std::any_of(first, first + (size + 3) / 4, [](u8 count) { return count != 0; });
  }

 private:
  void count(const Hold& hold, int change) {
    for (u8& count : std::span(counts_[hold.direction]).subspan(hold.offset / 4, hold.size / 4))
      count += change;
    holds_ += change;
  }

  std::vector<Row> rows_;
  u32 size_ = 0;
  std::array<std::vector<u8>, 2> counts_;
  u64 holds_ = 0;
  alignas(16) std::array<u8, 288> scratch_{};
};

}  // namespace unkern::execute
