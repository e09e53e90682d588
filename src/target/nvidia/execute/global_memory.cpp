#include "target/nvidia/execute/global_memory.h"

#include "support/bytes.h"
#include "support/fail.h"

namespace unkern::execute {
namespace {

// No host puts its heap, its libraries or its stacks there.
constexpr u64 kFirstAddress = u64{0x20} << 40;
constexpr u64 kAddresses = u64{0x30} << 40;
constexpr u64 kGap = 1 << 20;

}  // namespace

// An address is given again only when all have been, so a stale pointer leads nowhere.
u64 GlobalMemory::take_addresses(u64 size) {
  if (size > kAddresses / 4) throw std::bad_alloc();
  const u64 span = align_up(2 * size + kGap, kGap);
  for (bool has_wrapped = false;;) {
    if (used_ + span > kAddresses) {
      if (std::exchange(has_wrapped, true)) throw std::bad_alloc();
      used_ = 0;
    }
    const u64 address = kFirstAddress + used_;
    const auto next = regions_.lower_bound(address);
    if (next == regions_.end() || next->first >= address + span) {
      used_ += span;
      return address;
    }
    used_ = align_up(next->first + next->second.region.size + kGap, kGap) - kFirstAddress;
  }
}

Region& GlobalMemory::allocate(u64 size, bool keeps_written) {
  constexpr u64 kAlignment = 256;
  const u64 address = take_addresses(size);
  Entry entry;
  entry.storage.reset(
      static_cast<u8*>(std::calloc(size * (keeps_written ? 2 : 1) + kAlignment, 1)));
  if (!entry.storage) throw std::bad_alloc();
  u8* bytes =
      entry.storage.get() + -reinterpret_cast<std::uintptr_t>(entry.storage.get()) % kAlignment;
  entry.region = {address, size, bytes, keeps_written ? bytes + size : nullptr};
  return regions_.emplace(address, std::move(entry)).first->second.region;
}

Region& GlobalMemory::map(u8* bytes, u64 size) {
  const u64 address = take_addresses(size);
  return regions_[address].region = {
             .address = address, .size = size, .bytes = bytes, .is_the_hosts = true};
}

Region& GlobalMemory::share(u8* bytes, u64 size) {
  const auto address = reinterpret_cast<std::uintptr_t>(bytes);
  const auto next = regions_.lower_bound(address);
  if (find(address) != nullptr || (next != regions_.end() && next->first < address + size))
    fail("the device already has some of the ", size, " bytes at ", Hex{address});
  return regions_[address].region = {
             .address = address, .size = size, .bytes = bytes, .is_the_hosts = true};
}

const Region* GlobalMemory::find(u64 address) const {
  const auto next = regions_.upper_bound(address);
  if (next == regions_.begin()) return nullptr;
  const Region& region = std::prev(next)->second.region;
  return address - region.address < std::max<u64>(region.size, 1) ? &region : nullptr;
}

std::string GlobalMemory::describe(u64 address) const {
  const auto next = regions_.upper_bound(address);
  const auto named = [](const Region& region) {
    return concat(" the ", region.size, " bytes at ", Hex{region.address});
  };
  if (next != regions_.end() && next->first - address < kGap / 2)
    return concat(", ", next->first - address, " before", named(next->second.region));
  if (next != regions_.begin()) {
    const Region& region = std::prev(next)->second.region;
    if (address - region.address < 2 * region.size + kGap / 2)
      return concat(", at offset ", address - region.address, " of", named(region));
  }
  return ", where no memory is";
}

}  // namespace unkern::execute
