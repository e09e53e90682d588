// The state of running code: a warp, its block, and their cluster.

#pragma once

#include <unkern/device.h>

#include <deque>

#include "target/nvidia/execute/async_work.h"
#include "target/nvidia/execute/paths.h"
#include "target/nvidia/execute/races.h"
#include "target/nvidia/execute/shared_memory.h"
#include "target/nvidia/execute/trap.h"

namespace unkern::execute {

class Block;
class Cluster;
struct Launch;
struct Worker;

/// Copies that one instruction has closed, and that a wait on its scoreboard covers.
struct CopyGroup {
  u8 scoreboards;
  std::vector<SharedMemory::Hold> holds;
};

/// The stacks of a warp's threads. They end where the window of local memory nearly does.
struct LocalMemory {
  static constexpr u32 kTop = 0xfffc00;

  std::vector<u8> bytes;
  std::vector<u8> written;  // only with `races`
  u32 size = 0;             // of each
  u32 clean = 0;            // so many bytes at the start of each are still zero
};

class Warp {
 public:
  Warp(Block& in, unsigned number);
  Warp(const Warp&) = delete;

  /// For the block that its Block has just become.
  void start();
  /// Until no path can go on, or its turn is over. Returns whether any ran. Throws KernelFault.
  bool run();

  template <typename T>
  View<T> operator[](In<T> in) const {
    return {files_[in.is_constant ? 1 : 0] + in.row};
  }
  template <typename T>
  SignedView<T> operator[](Signed<T> in) const {
    return {(*this)[in.source].rows, in.keep, in.flip};
  }
  Mask operator[](Predicate in) const { return predicates[in.index] ^ all_if(in.is_negated); }

  /// In the lanes of the mask. A value of 8 bytes takes two rows.
  template <typename T>
  [[gnu::always_inline]] void set(Out out, Mask mask, const Lanes<T>& values) {
    if constexpr (sizeof(T) == 8) {
      set(out, mask, each([](T one) { return static_cast<u32>(std::bit_cast<u64>(one)); }, values));
      set(out + 1, mask,
          each([](T one) { return static_cast<u32>(std::bit_cast<u64>(one) >> 32); }, values));
    } else if (Row& row = rows[out.row]; (mask | out.widen) == kAllLanes) {
      for (unsigned lane = 0; lane < kLanes; ++lane) row[lane] = std::bit_cast<u32>(values[lane]);
    } else {
      for (unsigned lane = 0; lane < kLanes; ++lane)
        row[lane] = blend(Flags{mask}[lane], std::bit_cast<u32>(values[lane]), row[lane]);
    }
  }
  template <typename T>
  [[gnu::always_inline]] void fill(Out out, Mask mask, T value) {
    set(out, mask, each([](T same) { return same; }, Same<T>{value}));
  }
  void set(PredicateOut out, Mask mask, Mask values) {
    Mask& predicate = predicates[out.index];
    predicate = blend(mask | all_if(out.index >= kUniformPredicates), values, predicate);
  }

  /// Takes a branch. Loops use up the warp's turn.
  void jump(Mask mask, const Operation* target) {
    const bool goes_back = target < paths.next;
    paths.branch(mask, target);
    if (goes_back && --turn_ == 0) paths.pause();
  }
  /// Ends the turn of a warp that may be waiting for another.
  void yield();
  /// The same without a YIELD, where the code counts on no BSYNC giving way.
  void poll();
  /// Releases all but the newest `most` groups of copies that signal those scoreboards.
  void await_copies(u8 scoreboards, unsigned most);

  Extent thread_index(unsigned lane) const;
  /// "thread (3,0,0) of block (1,0,0)"
  std::string name_of(unsigned lane) const;
  KernelFault fault(const Trap& trap, const Operation* at) const;
  /// What it would go on from, summed up.
  u64 digest() const;

 private:
  std::array<const Row*, 2> files_{};  // its own rows, and the constants
  unsigned turn_ = 0;

 public:
  Row* rows = nullptr;
  std::array<Mask, kPredicateCount> predicates{};
  Paths paths;
  /// Whether accesses to memory are counted or checked for races.
  bool is_observed = false;

  Block& block;
  Worker& worker;
  const Launch& launch;
  const unsigned index;  // in its block
  const unsigned rank;   // in its cluster
  std::array<Row, 3> thread_indices;
  u64 clock = 0;
  LocalMemory local;
  std::vector<SharedMemory::Hold> open_copies;
  std::deque<CopyGroup> copy_groups;
  WarpAsyncWork async;
  std::array<Mask, 17> at_barrier{};  // the lanes that wait for the rest, at each and the cluster's
  u64 cluster_phase = 0;              // of the cluster's barrier, at which it last arrived
  u32 barrier_result = 0;             // of a reduction: how many voted, above how many voted yes
  bool barrier_needs_all = false;
  std::vector<u64> armed;  // for each finding of `check`, the cycle until which it would come true
  u64 cycle = 0;           // only counted for those

 private:
  std::vector<Row> storage_;
};

/// One that warps arrive at whole. It counts threads.
struct Barrier {
  u64 phase = 0;
  unsigned arrived = 0;
  unsigned expected = 0;  // 0 is all that have not exited
  unsigned voters = 0;
  unsigned votes = 0;
  std::vector<Warp*> waiters;
  VectorClock clock;
};

class Block {
 public:
  static constexpr unsigned kBarriers = 16;

  Block(Cluster& in, unsigned number);
  Block(const Block&) = delete;

  void start(Extent at);

  Cluster& cluster;
  const unsigned rank;
  Extent index;
  SharedMemory shared;
  std::deque<Warp> warps;
  unsigned live_warps = 0;
  std::array<Barrier, kBarriers> barriers;
  BlockAsyncWork async;
};

/// The blocks that run together; one, unless the launch has clusters.
class Cluster {
 public:
  explicit Cluster(Worker& on);
  Cluster(const Cluster&) = delete;

  /// It becomes the one with that number in the grid.
  void start(u64 at);

  Worker& worker;
  u64 number = 0;
  std::deque<Block> blocks;
  unsigned live_warps = 0;
  Barrier barrier;
  std::optional<Races> races;

  // What has happened since the worker last looked.
  bool has_changed = false;  // memory, or something else that another warp may wait for
  bool has_polled = false;
  bool has_polled_host = false;
};

}  // namespace unkern::execute
