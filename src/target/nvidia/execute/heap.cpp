#include "target/nvidia/execute/heap.h"

#include <algorithm>

#include "support/bytes.h"

namespace unkern::execute {

void Heap::reset(const Region& region) {
  gaps_ = {{region.address, region.size}};
  given_.clear();
  is_set_ = true;
}

u64 Heap::allocate(u64 size) {
  constexpr u64 kAlignment = 16;
  const std::scoped_lock lock(mutex_);
  const u64 taken = std::max(align_up(std::max<u64>(size, 1), kAlignment), size);
  const auto gap =
      std::ranges::find_if(gaps_, [&](const auto& one) { return one.second >= taken; });
  if (gap == gaps_.end()) return 0;
  const auto [address, room] = *gap;
  gaps_.erase(gap);
  if (room != taken) gaps_[address + taken] = room - taken;
  given_[address] = taken;
  return address;
}

bool Heap::release(u64 address) {
  const std::scoped_lock lock(mutex_);
  auto freed = given_.extract(address);
  if (freed.empty()) return false;
  if (const auto next = gaps_.extract(address + freed.mapped())) freed.mapped() += next.mapped();
  const auto own = gaps_.insert(std::move(freed)).position;
  if (own == gaps_.begin()) return true;
  if (auto& [start, size] = *std::prev(own); start + size == address) {
    size += own->second;
    gaps_.erase(own);
  }
  return true;
}

}  // namespace unkern::execute
