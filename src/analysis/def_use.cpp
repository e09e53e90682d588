#include "analysis/def_use.h"

#include <algorithm>
#include <set>

namespace unkern::analysis {
namespace {

/// Whether the value still counts on a path. A write under an execution mask leaves the other lanes
/// alone, so the value is `held` for them, and counts again where the mask next changes.
struct Trail {
  bool is_live = true;
  bool is_held = false;

  auto operator<=>(const Trail&) const = default;
};

}  // namespace

DefUse::DefUse(const Function& function) : function_(function) {
  for (auto& lists : neighbours_) lists.resize(function.blocks.size());
  for (BlockIndex index = 0; index < function.blocks.size(); ++index) {
    for_each_next(function, function.blocks[index], [&](BlockIndex next) {
      neighbours_[kForward][index].push_back(next);
      neighbours_[kBackward][next].push_back(index);
    });
  }
}

std::vector<Index> DefUse::producers(Index index, Register id) const {
  return search(index, id, kBackward);
}

std::vector<Index> DefUse::consumers(Index index, Register id) const {
  return search(index, id, kForward);
}

std::vector<Index> DefUse::search(Index from, Register id, Direction direction) const {
  std::set<Index> found;
  const auto pass = [&](Index index, Trail& trail) {
    const Instruction& instruction = function_.instructions[index];
    bool ends_it = false;
    if (instruction.is_unknown && trail.is_live) found.insert(index);
    for (const Access& access : function_.accesses_of(instruction)) {
      if (!access.meets({id}) || access.slot == ir::kAssumed) continue;
      if (trail.is_live && access.writes == (direction == kBackward)) found.insert(index);
      ends_it |= access.writes && !access.is_partial && !instruction.is_conditional;
    }
    trail.is_live &= !ends_it;
    if (instruction.changes_lanes && function_.per_lane.contains(id))
      trail.is_live = trail.is_held = trail.is_live || trail.is_held;
  };

  std::set<std::pair<BlockIndex, Trail>> seen;
  std::vector<std::pair<BlockIndex, Trail>> open;
  const auto follow = [&](BlockIndex block, Index first, Index end, Trail trail) {
    for (Index i = first; i < end; ++i) {
      pass(direction == kForward ? i : end - 1 - (i - first), trail);
      if (!trail.is_live && !trail.is_held) return;
    }
    if (direction == kForward && function_.leaves_for_the_unknown(function_.blocks[block]))
      found.insert(end - 1);
    for (const BlockIndex next : neighbours_[direction][block]) {
      if (seen.emplace(next, trail).second) open.emplace_back(next, trail);
    }
  };
  const BlockIndex own = function_.block_of(from);
  direction == kForward ? follow(own, from + 1, function_.blocks[own].end, {})
                        : follow(own, function_.blocks[own].first, from, {});
  while (!open.empty()) {
    const auto [block, trail] = open.back();
    open.pop_back();
    follow(block, function_.blocks[block].first, function_.blocks[block].end, trail);
  }
  return {found.begin(), found.end()};
}

}  // namespace unkern::analysis
