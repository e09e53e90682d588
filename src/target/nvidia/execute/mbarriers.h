// Barriers in shared memory, which count arrivals and, from sm_90, the bytes of copies.

#pragma once

#include "target/nvidia/execute/decoder.h"
#include "target/nvidia/execute/warp.h"

namespace unkern::execute {

class Mbarrier {
 public:
  /// The address may name another block of the cluster. Throws Trap.
  Mbarrier(Warp& warp, u32 address, unsigned lane);

  u64 word() const;
  void set_word(u64 word);

  /// From sm_90. Negative `bytes` are those that have come. With `drops`, later phases expect
  /// fewer arrivals.
  void arrive(u32 arrivals, s32 bytes, bool drops = false);
  /// Before sm_90.
  void arrive_once();

  /// The copy stays held until a thread sees the current phase complete.
  void cover(std::shared_ptr<HeldBytes> copy) { phases_->current.push_back(std::move(copy)); }
  /// Whether the phase of that parity is complete. If so, the warp has now seen it.
  bool test(bool parity);

  Block& block() const { return *block_; }

 private:
  void count_in(bool is_complete);

  Warp& warp_;
  unsigned lane_;
  u32 address_;
  Block* block_;
  u8* bytes_;
  MbarrierPhases* phases_;
};

/// The meaning of ATOMS.ARRIVE, once that modifier is taken.
Action arrive_atomically(Decoder& d);

}  // namespace unkern::execute
