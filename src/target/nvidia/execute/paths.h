// Where the threads of a warp are. From Volta on each has its own program counter.
//
// Threads that are at one place and go on together are a *path*. One path runs, and the others are
// parked, ready or waiting. Paths part at branches. They join only where the code asks for it: at
// the BSYNC of a BSSY that they passed together, at a WARPSYNC, or behind a barrier.
//
// A BSYNC gives way where holding on to it would hang, as on the hardware: when other threads need
// its waiters at a WARPSYNC or a barrier, or spin on a YIELD, as for a lock that a waiter holds.

#pragma once

#include <span>
#include <vector>

#include "target/nvidia/execute/action.h"

namespace unkern::execute {

struct Wait {
  enum class Kind : u8 {
    kNone,
    kRejoin,      // BSYNC
    kWarp,        // WARPSYNC
    kWarpAlone,   // the same, after which those with other masks stay apart
    kCollective,  // the same, after which all go on at the place of one
    kEvent,       // until a counter has reached a value
  };

  Kind kind = Kind::kNone;
  u8 barrier = 0;
  Mask partners = 0;
  const u64* counter = nullptr;
  u64 until = 0;
};

struct Path {
  const Operation* next;
  Mask lanes;
  Wait wait;
};

class Paths {
 public:
  // The running path. None runs while `active` is 0.
  const Operation* next = nullptr;
  Mask active = 0;
  Mask alive = 0;

  /// `barriers` are the warp's rows B0 to B15.
  void start(const Operation* entry, Mask lanes, std::span<Row> barriers);

  /// Those of the active lanes go there, and the others go on.
  void branch(Mask lanes, const Operation* target) {
    if (lanes != active) return diverge(lanes, target);
    next = target;
  }
  /// The same, where the others are sure to go on first.
  void send(Mask lanes, const Operation* target) {
    parked_.push_back({target, lanes, {}});
    active &= ~lanes;
  }
  void exit(Mask lanes) {
    alive &= ~lanes;
    active &= ~lanes;
  }
  void park(Mask lanes, const Wait& wait) {
    parked_.push_back({next, lanes, wait});
    active &= ~lanes;
  }
  /// Whether no lane that is still alive among those is elsewhere.
  bool has_together(Mask partners, Mask lanes) const { return (partners & alive & ~lanes) == 0; }

  /// BREAK: no BSYNC of that barrier waits for them any longer.
  void leave(unsigned barrier, Mask lanes);
  /// Puts the running path behind all others.
  void pause();
  /// The same for one that may be waiting for them.
  void yield();

  /// Makes a path run, if one can.
  bool resume();
  std::span<const Path> parked() const { return parked_; }

 private:
  void diverge(Mask lanes, const Operation* target);
  bool is_over(const Path& path) const;
  template <typename Test>
  void release(const Test& test);
  void give_way();

  std::vector<Path> parked_;
  std::span<Row> barriers_;
  unsigned yields_ = 0;  // since a path was last released
};

}  // namespace unkern::execute
