// The compiler sets an mbarrier up with plain arithmetic, and reads counts out of the state that an
// arrival returns. That fixes its layout. Each count of arrivals is kept negated.
//
//   from sm_90    bits 1-20 expected, 21-41 bytes to come, 43-62 pending, 63 the phase
//   before        bits 0-29 expected, 32-62 pending, 63 the phase
//
// No compiled code looks at the bytes to come, so their place is a choice.

#include "target/nvidia/execute/mbarriers.h"

#include <cstring>

#include "target/nvidia/execute/access.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

constexpr u32 kWordSize = 8;
constexpr u32 kCountMask = (1 << 20) - 1;
constexpr u32 kBytesMask = (1 << 21) - 1;

struct Counters {
  u32 expected;
  u32 bytes;
  u32 pending;
  bool phase;

  static Counters of(u64 word) {
    return {-static_cast<u32>(word >> 1) & kCountMask, static_cast<u32>(word >> 21) & kBytesMask,
            -static_cast<u32>(word >> 43) & kCountMask, word >> 63 != 0};
  }
  u64 word() const {
    return u64{-expected & kCountMask} << 1 | u64{bytes} << 21 | u64{-pending & kCountMask} << 43 |
           u64{phase} << 63;
  }
};

Action exchange(Decoder& d) {
  d.require(d.has("64"));
  const Out out = d.out(2);
  const Address address = d.address(false);
  return Action::scalar([=, fresh = d.in<u64>()](Warp& warp, Mask mask) {
    const unsigned lane = first_lane(mask);
    Mbarrier barrier(warp, narrow_addresses(warp, address)[lane], lane);
    const u64 old = barrier.word();
    barrier.set_word(warp[fresh][lane]);
    warp.fill(out, mask, old);
  });
}

// A modifier says how many arrivals (A) and bytes (T) each lane brings: 0, 1, or the register's
// (R). X takes the register's away. With TMASK, the lanes that meet at an mbarrier all get its
// state from before the first of them, and their own mask in the lower half.
Action arrive(Decoder& d) {
  enum { kA1T0, kA0T1, kA0TR, kA0TX, kART0, kA1TR };
  d.require(d.has("TRANS64"));
  const unsigned kind = d.one_of("A1T0 A0T1 A0TR A0TX ART0").value_or(kA1TR);
  const bool drops = d.has("OPTOUT");
  const bool gives_mask = d.has("TMASK");
  const bool may_be_remote = d.has("RED");
  const Out out = d.out(2);
  d.require(!may_be_remote || out.is_discarded());
  const Address address = d.address(false);
  return Action::scalar([=, operand = d.in()](Warp& warp, Mask mask) {
    Lanes<u64> states{};
    for_each_value(mask, narrow_addresses(warp, address), [&](u32 place, Mask same) {
      Mbarrier barrier(warp, place, first_lane(same));
      if (!may_be_remote && &barrier.block() != &warp.block)
        trap(Cause::kIllegal, first_lane(same),
             "arrives at another block's mbarrier as if it were its own");
      const u64 first = barrier.word();
      for_each_lane(same, [&](unsigned lane) {
        const u32 own = warp[operand][lane];
        const u32 arrivals[] = {1, 0, 0, 0, own, 1};
        const u32 bytes[] = {0, 1, own, -own, 0, own};
        states[lane] = gives_mask ? first >> 32 << 32 | same : barrier.word();
        barrier.arrive(arrivals[kind], static_cast<s32>(bytes[kind]), drops);
      });
    });
    warp.set(out, mask, states);
  });
}

Action test_phase(Decoder& d) {
  d.require(d.has("TRANS64"));
  d.ignore("TRYWAIT");
  const PredicateOut out = d.predicate_out();
  const Address address = d.address(false);
  return Action::scalar([=, state = d.in()](Warp& warp, Mask mask) {
    const Mask odd = where([](u32 one) { return one >> 31 != 0; }, warp[state]);
    Mask passed = 0;
    for_each_value(mask, narrow_addresses(warp, address), [&](u32 place, Mask same) {
      Mbarrier barrier(warp, place, first_lane(same));
      for (const Mask lanes : {same & odd, same & ~odd})
        passed |= lanes != 0 && barrier.test((lanes & odd) != 0) ? lanes : 0;
    });
    warp.set(out, mask, passed);
    if (passed != mask) warp.poll();
  });
}

// Mbarriers have no cache here.
Action control_cache(Decoder& d) {
  if (d.exactly_one_of("IV WB IVALL WBALL") < 2) d.address(false);
  return Action::scalar([](Warp&, Mask) {});
}

Action synchronise(Decoder& d) {
  constexpr Action (*kVerbs[])(Decoder&) = {exchange, arrive, test_phase, control_cache};
  return kVerbs[d.exactly_one_of("EXCH ARRIVE PHASECHK CCTL")](d);
}

// From then on, a wait for the mbarrier covers the warp's copies as well as a wait for their group.
void announce_copies(Warp& warp) {
  HeldBytes all{&warp.block.shared, std::exchange(warp.open_copies, {})};
  const auto is_outgoing = [](const SharedMemory::Hold& hold) {
    return hold.direction == SharedMemory::kOutgoing;
  };
  for (CopyGroup& group : warp.copy_groups) {
    if (std::ranges::any_of(group.holds, is_outgoing)) continue;
    all.holds.insert(all.holds.end(), group.holds.begin(), group.holds.end());
    group.holds.clear();
  }
  std::erase_if(warp.async.announced, [](const auto& copy) { return copy->holds.empty(); });
  warp.async.announced.push_back(std::make_shared<HeldBytes>(std::move(all)));
}

Action arrive_after_copies(Decoder& d) {
  d.require(d.has("LDGSTSBAR") && d.has("64"));
  const std::optional<unsigned> counts_bytes = d.one_of("ARVCNT TRANSCNT");
  d.require(counts_bytes.has_value() == (d.program.sm >= 90));
  return Action::scalar([=, address = d.address(false)](Warp& warp, Mask mask) {
    announce_copies(warp);
    for_each_value(mask, narrow_addresses(warp, address), [&](u32 place, Mask same) {
      Mbarrier barrier(warp, place, first_lane(same));
      for (const auto& copy : warp.async.announced) barrier.cover(copy);
      for_each_lane(same, [&](unsigned) {
        if (!counts_bytes) return barrier.arrive_once();
        barrier.arrive(1 - *counts_bytes, -static_cast<s32>(*counts_bytes));
      });
    });
  });
}

constexpr Meaning kMeanings[] = {{"SYNCS", synchronise}, {"ARRIVES", arrive_after_copies}};

}  // namespace

Mbarrier::Mbarrier(Warp& warp, u32 address, unsigned lane)
    : warp_(warp), lane_(lane), address_(address) {
  if (address % kWordSize != 0)
    trap(Cause::kMisaligned, lane, "uses an mbarrier at ", Hex{address},
         ", which is no multiple of 8");
  const auto [block, offset] = find_shared(warp, address, kWordSize, lane);
  if (block.live_warps == 0)
    trap(Cause::kIllegal, lane, "uses an mbarrier at ", Hex{address},
         ", in a block that has ended");
  block_ = &block;
  bytes_ = block.shared.bytes() + offset;
  phases_ = &block.async.mbarriers[offset];
}

u64 Mbarrier::word() const {
  u64 word = 0;
  std::memcpy(&word, bytes_, kWordSize);
  return word;
}

void Mbarrier::set_word(u64 word) {
  std::memcpy(bytes_, &word, kWordSize);
  block_->cluster.has_changed = true;
}

void Mbarrier::arrive(u32 arrivals, s32 bytes, bool drops) {
  Counters now = Counters::of(word());
  if (word() == 0)
    trap(Cause::kIllegal, lane_, "uses the mbarrier at ", Hex{address_}, ", which is not set up");
  if (arrivals > now.pending) {
    trap(Cause::kIllegal, lane_, "brings ", counted(arrivals, "arrival"), " to the mbarrier at ",
         Hex{address_}, ", whose phase lacks only ", now.pending);
  }
  now.bytes = (now.bytes + bytes) & kBytesMask;
  now.pending -= arrivals;
  now.expected -= drops ? arrivals : 0;
  const bool is_complete = now.pending == 0 && now.bytes == 0;
  if (is_complete) now = {now.expected, 0, now.expected, !now.phase};
  set_word(now.word());
  count_in(is_complete);
}

// The pending count carries into the phase. Threads wait with plain loads, which cannot be told
// from others, so all count as having seen the phase as soon as it is complete.
void Mbarrier::arrive_once() {
  if (word() == 0)
    trap(Cause::kIllegal, lane_, "uses the mbarrier at ", Hex{address_}, ", which is not set up");
  const auto low = static_cast<u32>(word());
  u32 high = (word() >> 32) + 1;
  const bool is_complete = high << 1 == 0;
  if (is_complete) high |= (low + (1U << 30)) & 0x7fffffff;
  set_word(u64{high} << 32 | low);
  count_in(is_complete);
  if (!is_complete) return;
  release_all(phases_->complete);
  if (auto& races = block_->cluster.races) {
    for (const Warp& warp : block_->warps) races->acquire(warp.rank, phases_->completed_arrivals);
  }
}

void Mbarrier::count_in(bool is_complete) {
  if (auto& races = block_->cluster.races) races->release(warp_.rank, phases_->arrivals);
  if (!is_complete) return;
  phases_->completed_arrivals = phases_->arrivals;
  std::ranges::move(phases_->current, std::back_inserter(phases_->complete));
  phases_->current.clear();
}

bool Mbarrier::test(bool parity) {
  if (Counters::of(word()).phase == parity) return false;
  release_all(phases_->complete);
  if (auto& races = block_->cluster.races) races->acquire(warp_.rank, phases_->completed_arrivals);
  return true;
}

Action arrive_atomically(Decoder& d) {
  d.require(d.mnemonic() == "ATOMS" && d.has("64") && d.program.sm < 90);
  const Out out = d.out(2);
  return Action::scalar([=, address = d.address(false)](Warp& warp, Mask mask) {
    const Row places = narrow_addresses(warp, address);
    Lanes<u64> states{};
    for_each_lane(mask, [&](unsigned lane) {
      Mbarrier barrier(warp, places[lane], lane);
      states[lane] = barrier.word();
      barrier.arrive_once();
    });
    warp.set(out, mask, states);
  });
}

Meanings mbarrier_meanings() { return kMeanings; }

}  // namespace unkern::execute
