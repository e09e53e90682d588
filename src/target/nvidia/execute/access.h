// From the addresses of an instruction to the host's bytes, with all that is checked on the way.

#pragma once

#include "target/nvidia/execute/launch.h"

namespace unkern::execute {

enum class Space : u8 { kGlobal, kShared, kLocal, kGeneric };

/// For each lane. Those that do not execute point at Worker::nowhere.
using Pointers = Lanes<u8*>;

struct Access {
  u32 size;  // a power of two, which the address must be a multiple of
  Use use;
  const Row* data = nullptr;  // of a store, so that one which changes nothing is no race
  bool is_copy = false;       // it may go where another copy is still going
};

inline Row narrow_addresses(const Warp& warp, const Address& address) {
  const u32 offset = warp[address.uniform][0] + address.offset;
  return each([&](u32 base) { return (base << address.shift) + offset; }, warp[address.base]);
}

inline Lanes<u64> wide_addresses(const Warp& warp, const Address& address) {
  const View<u32> uniform = warp[address.uniform];
  const u64 offset =
      (address.has_wide_uniform ? View<u64>{uniform.rows}[0] : uniform[0]) + s64{address.offset};
  const View<u32> low = warp[address.base];
  const View<u32> high = warp[address.base + (address.has_wide_base ? 1 : 0)];
  const u32 kept = all_if(address.has_wide_base);
  return each([&](u32 a, u32 b) { return (u64{b & kept} << 32 | a) + offset; }, low, high);
}

/// One lane's access, with every check. A generic or shared one may lead to another block.
u8* locate_one(Warp& warp, Space space, u64 address, unsigned lane, Access access);
/// The same for all lanes. It is what the quick ways below fall back on.
void locate_slowly(Warp& warp, Space space, const Lanes<u64>& addresses, Mask mask, Access access,
                   Pointers& pointers);

/// The block of the cluster that a shared address names, with the offset there.
std::pair<Block&, u32> find_shared(Warp& warp, u32 address, u32 size, unsigned lane);

/// Whether those lanes' offsets in the warp's own shared memory need nothing more than adding.
inline bool are_plain_shared(Warp& warp, const Row& offsets, Mask mask, Access access) {
  SharedMemory& shared = warp.block.shared;
  u32 highest = 0;
  u32 bits = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const u32 offset = offsets[lane] & Flags{mask}[lane];
    highest = std::max(highest, offset);
    bits |= offset;
  }
  if (highest >= shared.size() || (bits & (access.size - 1)) != 0 || warp.is_observed) return false;
  if (!shared.has_holds() || access.is_copy) return true;
  bool is_held = false;
  for_each_lane(mask, [&](unsigned lane) {
    is_held |= shared.is_held(offsets[lane], access.size, SharedMemory::kIncoming) ||
               (access.use != Use::kRead &&
                shared.is_held(offsets[lane], access.size, SharedMemory::kOutgoing));
  });
  return !is_held;
}

inline Row shared_offsets(const Warp& warp, const Address& address) {
  const u32 own = warp.block.rank << kRankShift;
  return each([&](u32 one) { return one ^ own; }, narrow_addresses(warp, address));
}

template <typename Offsets>
Pointers pointers_from(Warp& warp, std::uintptr_t base, const Offsets& offsets, Mask mask) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Pointers pointers =
      each([&](u64 offset) { return reinterpret_cast<u8*>(base + offset); }, offsets);
  for_each_lane(~mask, [&](unsigned lane) { pointers[lane] = warp.worker.nowhere.data(); });
  return pointers;
}

/// The region that holds all those lanes' accesses, if there is one and they need no more checks.
inline const Region* plain_region(Warp& warp, const Lanes<u64>& addresses, Mask mask,
                                  Access access) {
  const Region& region = warp.worker.region_at(addresses[first_lane(mask)]);
  if (region.size < access.size || warp.is_observed ||
      (region.is_read_only && access.use != Use::kRead))
    return nullptr;
  // An offset that is negative, or lies past the last, sets the top bit.
  const u64 last = region.size - access.size;
  u64 signs = 0;
  u64 bits = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const u64 is_active = s64{static_cast<s32>(Flags{mask}[lane])};
    const u64 offset = (addresses[lane] - region.address) & is_active;
    signs |= offset | (last - offset);
    bits |= addresses[lane] & is_active;
  }
  return signs >> 63 == 0 && (bits & (access.size - 1)) == 0 ? &region : nullptr;
}

inline Pointers locate(Warp& warp, Space space, const Lanes<u64>& addresses, Mask mask,
                       Access access) {
  if (const Region* region = plain_region(warp, addresses, mask, access))
    return pointers_from(warp, reinterpret_cast<std::uintptr_t>(region->bytes) - region->address,
                         addresses, mask);
  Pointers pointers;
  locate_slowly(warp, space, addresses, mask, access, pointers);
  return pointers;
}

inline Pointers locate(Warp& warp, Space space, const Address& address, Mask mask, Access access) {
  if (access.use == Use::kWrite && space != Space::kLocal) warp.block.cluster.has_changed = true;
  if (space == Space::kGlobal || space == Space::kGeneric)
    return locate(warp, space, wide_addresses(warp, address), mask, access);
  if (space == Space::kShared) {
    const Row offsets = shared_offsets(warp, address);
    if (are_plain_shared(warp, offsets, mask, access))
      return pointers_from(warp, reinterpret_cast<std::uintptr_t>(warp.block.shared.bytes()),
                           offsets, mask);
  }
  Pointers pointers;
  locate_slowly(warp, space,
                each([](u32 one) { return u64{one}; }, narrow_addresses(warp, address)), mask,
                access, pointers);
  return pointers;
}

}  // namespace unkern::execute
