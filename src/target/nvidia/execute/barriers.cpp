// The barriers of a block and of a cluster. A warp arrives when all its threads have.

#include "target/nvidia/execute/barriers.h"

#include "target/nvidia/execute/launch.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

constexpr unsigned kOfCluster = Block::kBarriers;

Barrier& barrier_at(Warp& warp, unsigned number) {
  return number == kOfCluster ? warp.block.cluster.barrier : warp.block.barriers[number];
}

void open_if_complete(Warp& warp, unsigned number) {
  Barrier& barrier = barrier_at(warp, number);
  Cluster& cluster = warp.block.cluster;
  const unsigned all = kLanes * (number == kOfCluster ? cluster.live_warps : warp.block.live_warps);
  if (barrier.arrived == 0 || barrier.arrived < (barrier.expected != 0 ? barrier.expected : all))
    return;
  for (Warp* waiter : barrier.waiters) {
    if (barrier.voters != 0) waiter->barrier_result = barrier.voters << 16 | barrier.votes;
    if (cluster.races) cluster.races->acquire(waiter->rank, barrier.clock);
  }
  barrier.waiters.clear();
  barrier.clock.clear();
  barrier.arrived = barrier.voters = barrier.votes = 0;
  ++barrier.phase;
}

void arrive_if_gathered(Warp& warp, unsigned number) {
  Mask& lanes = warp.at_barrier[number];
  if (lanes == 0 || !warp.paths.has_together(kAllLanes, lanes)) return;
  lanes = 0;
  Barrier& barrier = barrier_at(warp, number);
  barrier.arrived += kLanes;
  if (auto& races = warp.block.cluster.races) races->release(warp.rank, barrier.clock);
  open_if_complete(warp, number);
}

void arrive(Warp& warp, Mask mask, unsigned number, bool will_wait) {
  if (will_wait) barrier_at(warp, number).waiters.push_back(&warp);
  warp.at_barrier[number] |= mask;
  arrive_if_gathered(warp, number);
}

void wait_for(Warp& warp, Mask mask, const Barrier& barrier, u64 phase) {
  warp.paths.park(mask, {.kind = Wait::Kind::kEvent, .counter = &barrier.phase, .until = phase});
}

// Where both come from registers, they come from one, with the count in its upper half.
Action block_barrier(Decoder& d) {
  enum { kSync, kArrive, kReduce };
  d.ignore("DEFER_BLOCKING");
  const unsigned kind = d.exactly_one_of("SYNC ARV RED");
  const unsigned reduction = kind == kReduce ? d.exactly_one_of("POPC AND OR") : 0;
  const In<> number = d.in();
  const bool has_count = d.left() != 0 && !d.next_is(OperandKind::kPredicate);
  const In<> count = has_count ? d.in() : d.constant(std::array{0U});
  const unsigned shift = number.is_constant || count.is_constant ? 0 : 16;
  const Predicate vote = kind == kReduce ? d.predicate() : Predicate();
  return Action::scalar([=](Warp& warp, Mask mask) {
    const unsigned own = warp[number][first_lane(mask)] % Block::kBarriers;
    Barrier& barrier = warp.block.barriers[own];
    barrier.expected = warp[count][first_lane(mask)] >> shift & 0xfff;
    if (barrier.expected % kLanes != 0)
      trap(Cause::kIllegal, first_lane(mask), "waits for ", barrier.expected,
           " threads, which is no multiple of 32");
    if (kind == kReduce) {
      barrier.voters += std::popcount(mask);
      barrier.votes += std::popcount(mask & warp[vote]);
      warp.barrier_needs_all = reduction == 1;
    }
    if (kind != kArrive) wait_for(warp, mask, barrier, barrier.phase + 1);
    arrive(warp, mask, own, kind != kArrive);
  });
}

Action read_result(Decoder& d) {
  d.require(d.has("RESULT"));
  const Out count = d.out();
  const PredicateOut truth = d.optional_predicate_out();
  return Action::scalar([=](Warp& warp, Mask mask) {
    const u32 votes = warp.barrier_result & 0xffff;
    warp.fill(count, mask, votes);
    warp.set(truth, mask,
             all_if(warp.barrier_needs_all ? votes == warp.barrier_result >> 16 : votes != 0));
  });
}

Action arrive_in_cluster(Decoder& d) {
  d.ignore("SYNCALL");
  return Action::scalar([](Warp& warp, Mask mask) {
    warp.cluster_phase = warp.block.cluster.barrier.phase + 1;
    arrive(warp, mask, kOfCluster, true);
  });
}

Action wait_in_cluster(Decoder& /*d*/) {
  return Action::scalar([](Warp& warp, Mask mask) {
    wait_for(warp, mask, warp.block.cluster.barrier, warp.cluster_phase);
  });
}

constexpr Meaning kMeanings[] = {
    {"BAR", block_barrier},
    {"B2R", read_result},
    {"UCGABAR_ARV", arrive_in_cluster},
    {"UCGABAR_WAIT", wait_in_cluster},
};

}  // namespace

void count_exit(Warp& warp) {
  Cluster& cluster = warp.block.cluster;
  if (warp.paths.alive == 0) {
    --warp.block.live_warps;
    --cluster.live_warps;
    // It has been counted among those that arrived, and now is no longer expected.
    if (warp.cluster_phase > cluster.barrier.phase && warp.at_barrier[kOfCluster] == 0)
      cluster.barrier.arrived -= kLanes;
  }
  for (unsigned number = 0; number <= kOfCluster; ++number) {
    arrive_if_gathered(warp, number);
    if (warp.paths.alive != 0 || (barrier_at(warp, number).arrived == 0 && !cluster.races))
      continue;
    if (cluster.races && barrier_at(warp, number).expected == 0)
      cluster.races->release(warp.rank, barrier_at(warp, number).clock);
    open_if_complete(warp, number);
  }
}

Meanings barrier_meanings() { return kMeanings; }

}  // namespace unkern::execute
