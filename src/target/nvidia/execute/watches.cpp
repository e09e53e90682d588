// An operation that needs watching is wrapped in one that has no guard, since an instruction waits
// and takes time whether or not its guard lets it through. The others pay nothing.

#include "target/nvidia/execute/launch.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

struct Watch {
  Operation inner;
  std::size_t index;
  u8 copy_scoreboards;
  bool counts;
};

// A finding comes true if the warp gets from one end to the other, without the wait that it lacks
// on some path, or sooner than any latency is over.
void follow_hazards(Warp& warp, std::size_t index, Mask mask) {
  constexpr u64 kLongestLatency = 48;
  const Program& program = warp.launch.program;
  const Program::Origin& origin = program.origins[index];
  for (std::size_t i = 0; i < program.hazards.size(); ++i) {
    const Program::Hazard& hazard = program.hazards[i];
    const bool is_timed = hazard.kind == "short-stall" || hazard.kind == "stale-reuse";
    const bool awaits_products =
        hazard.kind == "product-not-awaited" && origin.text.ends_with("gsb0, 0x0");
    if (hazard.later == index && mask != 0 &&
        (hazard.earlier == index || warp.cycle < warp.armed[i]))
      trap(Cause::kHazard, first_lane(mask), "meets a hazard: ", hazard.message);
    if (awaits_products || (!is_timed && origin.waits.limit(hazard.scoreboard) == 0))
      warp.armed[i] = 0;
    if (hazard.earlier == index && mask != 0)
      warp.armed[i] = is_timed ? warp.cycle + kLongestLatency : ~u64{0};
  }
  warp.cycle += origin.cycles;
}

void run_watched(const Watch& watch, Warp& warp, Mask active) {
  const ir::Waits& waits = warp.launch.program.origins[watch.index].waits;
  for (unsigned left = watch.copy_scoreboards; left != 0; left &= left - 1)
    warp.await_copies(left & -left, waits.limit(std::countr_zero(left)));
  const Mask mask = active & warp[watch.inner.guard];
  if (!warp.armed.empty()) follow_hazards(warp, watch.index, mask);
  if (watch.counts) {
    ++warp.worker.counts[watch.index].executions;
    warp.worker.counts[watch.index].lanes += std::popcount(mask);
  }
  if (mask != 0) watch.inner.action(warp, mask);
}

}  // namespace

void add_watches(Program& program, bool counts) {
  const auto watches = std::make_shared<std::deque<Watch>>();
  program.keep(watches);
  for (std::size_t i = 0; i < program.operations.size(); ++i) {
    const u8 awaited = program.origins[i].waits.counters() & program.copy_scoreboards;
    if (awaited == 0 && !counts && program.hazards.empty()) continue;
    const Watch* watch = &watches->emplace_back(Watch{program.operations[i], i, awaited, counts});
    program.operations[i] = {{}, Action::scalar([watch](Warp& warp, Mask active) {
                               run_watched(*watch, warp, active);
                             })};
  }
}

}  // namespace unkern::execute
