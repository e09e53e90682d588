#include "target/nvidia/execute/paths.h"

#include <algorithm>

namespace unkern::execute {
namespace {

using Kind = Wait::Kind;

// A loop that yields may as well end by itself, and then the warp had better stay together.
constexpr unsigned kPatience = 256;

bool is_ready(const Path& path) { return path.wait.kind == Kind::kNone; }
bool rejoins(const Path& path) { return path.wait.kind == Kind::kRejoin; }
bool meets_in_warp(const Path& path) { return !is_ready(path) && path.wait.kind != Kind::kEvent; }

}  // namespace

void Paths::start(const Operation* entry, Mask lanes, std::span<Row> barriers) {
  alive = lanes;
  active = 0;
  parked_.assign(1, {entry, lanes, {}});
  barriers_ = barriers;
  yields_ = 0;
}

// The side that lies earlier in the code goes first, so a loop ends before what follows it starts.
void Paths::diverge(Mask lanes, const Operation* target) {
  if (target < next) {
    park(active & ~lanes, {});
    next = target;
  } else {
    send(lanes, target);
  }
}

void Paths::leave(unsigned barrier, Mask lanes) {
  Row& row = barriers_[barrier];
  row = each([&](u32 partners, u32 leaves) { return partners & ~lanes & ~leaves; }, row,
             Flags{lanes});
  for (Path& path : parked_) {
    if (rejoins(path) && path.wait.barrier == barrier) path.wait.partners &= ~lanes;
  }
}

void Paths::pause() {
  if (active != 0) parked_.insert(parked_.begin(), {next, std::exchange(active, 0), {}});
}

void Paths::yield() {
  pause();
  if (std::ranges::any_of(parked_, rejoins) && ++yields_ > kPatience) give_way();
}

bool Paths::is_over(const Path& path) const {
  const Wait& wait = path.wait;
  if (!meets_in_warp(path)) return wait.kind == Kind::kEvent && *wait.counter >= wait.until;
  Mask arrived = 0;
  for (const Path& other : parked_) {
    if (meets_in_warp(other) && rejoins(other) == rejoins(path) &&
        other.wait.barrier == wait.barrier && ((other.wait.partners ^ wait.partners) & alive) == 0)
      arrived |= other.lanes;
  }
  return has_together(wait.partners, arrived);
}

// Those that are released together, and are at one place, become one path.
template <typename Test>
void Paths::release(const Test& test) {
  Mask released = 0;
  for (const Path& path : parked_) released |= test(path) ? path.lanes : 0;
  if (released == 0) return;
  yields_ = 0;
  for (auto path = parked_.begin(); path != parked_.end(); ++path) {
    if ((path->lanes & released) == 0) continue;
    const Wait wait = std::exchange(path->wait, {});
    const bool is_alone = wait.kind == Kind::kWarpAlone || wait.kind == Kind::kCollective;
    for (auto other = path + 1; other != parked_.end(); ++other) {
      if ((other->lanes & released) != 0 && other->wait.kind == wait.kind &&
          (other->next == path->next || wait.kind == Kind::kCollective) &&
          (!is_alone || ((other->wait.partners ^ wait.partners) & alive) == 0))
        path->lanes |= std::exchange(other->lanes, 0);
    }
  }
  std::erase_if(parked_, [](const Path& path) { return path.lanes == 0; });
}

void Paths::give_way() {
  for (const Path& path : parked_) {
    if (rejoins(path)) leave(path.wait.barrier, path.lanes);
  }
  release(rejoins);
}

bool Paths::resume() {
  release([&](const Path& path) { return is_over(path); });
  if (std::ranges::none_of(parked_, is_ready) && !std::ranges::all_of(parked_, rejoins)) give_way();
  const auto last = std::find_if(parked_.rbegin(), parked_.rend(), is_ready);
  if (last == parked_.rend()) return false;
  next = last->next;
  active = last->lanes;
  parked_.erase(std::next(last).base());
  return true;
}

}  // namespace unkern::execute
