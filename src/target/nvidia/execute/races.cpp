#include "target/nvidia/execute/races.h"

#include <algorithm>
#include <span>

namespace unkern::execute {
namespace {

void join(VectorClock& into, const VectorClock& from) {
  into.resize(std::max(into.size(), from.size()));
  for (std::size_t i = 0; i < from.size(); ++i) into[i] = std::max(into[i], from[i]);
}

}  // namespace

void Races::reset(unsigned warps, unsigned blocks, u32 shared_size) {
  clocks_.assign(warps, VectorClock(warps));
  for (unsigned warp = 0; warp < warps; ++warp) clocks_[warp][warp] = 1;
  atomics_.clear();
  shadows_.resize(blocks);
  for (std::vector<Shadow>& shadows : shadows_) shadows.assign(shared_size, {});
}

void Races::release(unsigned warp, VectorClock& into) {
  join(into, clocks_[warp]);
  ++clocks_[warp][warp];
}

void Races::acquire(unsigned warp, const VectorClock& from) { join(clocks_[warp], from); }

void Races::synchronise_by_atomic(unsigned warp) {
  acquire(warp, atomics_);
  release(warp, atomics_);
}

// The compiler reads a word plainly before it updates it with a loop of compare and swap.
std::optional<Races::Access> Races::access(Access now, unsigned block, u32 offset, u32 size,
                                           bool changes) {
  if (now.use == Use::kRead && shadows_[block][offset].write.use == Use::kAtomic)
    acquire(now.warp, atomics_);
  now.time = clocks_[now.warp][now.warp];
  for (Shadow& shadow : std::span(shadows_[block]).subspan(offset, size)) {
    const bool may_clash = now.use == Use::kWrite ? changes : shadow.write.use == Use::kWrite;
    if (may_clash && !is_before(shadow.write, now.warp)) return shadow.write;
    if (now.use == Use::kRead) {
      shadow.reads[is_before(shadow.reads[0], now.warp) ? 0 : 1] = now;
      continue;
    }
    for (const Access& read : shadow.reads) {
      if (now.use == Use::kWrite && changes && !is_before(read, now.warp)) return read;
    }
    if (changes || !shadow.is_written) shadow.write = now;
    shadow.is_written = true;
  }
  return {};
}

bool Races::has_any_written(unsigned block, u32 offset, u32 size) const {
  return std::ranges::any_of(std::span(shadows_[block]).subspan(offset, size), &Shadow::is_written);
}

void Races::mark_written(unsigned block, u32 offset, u32 size) {
  std::ranges::fill(std::span(shadows_[block]).subspan(offset, size), Shadow{.is_written = true});
}

}  // namespace unkern::execute
