#include "target/nvidia/execute/bulk_memory.h"

#include <atomic>
#include <cstring>

#include "target/nvidia/execute/access.h"
#include "target/nvidia/execute/minifloat.h"

namespace unkern::execute {
namespace {

template <typename T, typename Combine>
void combine_each(std::span<const u8> from, u8* to, const Combine& combine) {
  for (std::size_t at = 0; at < from.size(); at += sizeof(T)) {
    T operand;
    std::memcpy(&operand, &from[at], sizeof(T));
    const std::atomic_ref place(*reinterpret_cast<T*>(to + at));
    for (T old = place.load(); !place.compare_exchange_weak(old, combine(old, operand));) {
    }
  }
}

bool holds_any(const SharedMemory& memory, u32 offset, u32 size,
               SharedMemory::Direction direction) {
  u8 any = 0;
  for (const u8 count : std::span(memory.holders(direction) + offset / 4, size / 4)) any |= count;
  return any != 0;
}

}  // namespace

void deliver(const Reduction* reduction, std::span<const u8> from, u8* to) {
  if (reduction == nullptr) {
    std::memmove(to, from.data(), from.size());
    return;
  }
  const Update& update = reduction->update;
  bool has_changed = false;
  if (reduction->keeps_subnormals) {
    return combine_each<u32>(from, to, [](u32 old, u32 operand) {
      return canonical(std::bit_cast<float>(old) + std::bit_cast<float>(operand));
    });
  }
  // An Update takes two halves at a time, and a tensor's row may end after one.
  const std::size_t whole = from.size() / update.size() * update.size();
  for (std::size_t at = 0; at < whole; at += update.size()) {
    u64 operand = 0;
    std::memcpy(&operand, &from[at], update.size());
    update.apply(to + at, operand, 0, has_changed);
  }
  combine_each<u16>(from.subspan(whole), to + whole, [&](u32 old, u32 operand) {
    update.apply(reinterpret_cast<u8*>(&old), operand, 0, has_changed);
    return static_cast<u16>(old);
  });
}

void Copier::require_aligned(u64 address, u32 alignment, std::string_view space) const {
  if (address % alignment != 0)
    trap(Cause::kMisaligned, lane_, "copies at ", Hex{address}, " of ", space,
         " memory, which is no multiple of ", alignment);
}

std::span<u8> Copier::global(u64 address, u64 size, Use use) const {
  if (size == 0) return {};
  const Region& region = warp_.worker.region_at(address);
  const std::string_view verb = use == Use::kRead ? "copies from " : "copies to ";
  if (!region.holds(address, size)) {
    const u64 outside = region.size == 0 ? address : region.address + region.size;
    trap(Cause::kOutOfBounds, lane_, verb, size, " bytes of global memory that reach ",
         Hex{outside}, warp_.launch.memory.describe(outside));
  }
  if (use != Use::kRead) {
    if (region.is_read_only)
      trap(Cause::kIllegal, lane_, verb, Hex{address}, ", which is constant");
    if (region.written != nullptr)
      std::fill_n(region.written + (address - region.address), size, 1);
    warp_.block.cluster.has_changed = true;
  }
  return {region.at(address), size};
}

SharedMemory::Hold Copier::hold_source(u32 address, u32 size) const {
  const auto [block, offset] = find_shared(warp_, address, size, lane_);
  if (&block != &warp_.block)
    trap(Cause::kIllegal, lane_, "copies from another block's shared memory, at ", Hex{address});
  if (holds_any(block.shared, offset, size, SharedMemory::kIncoming)) {
    trap(Cause::kNotAwaited, lane_, "copies from ", size, " bytes of shared memory at ",
         Hex{address}, ", before the wait for the copy that fills them");
  }
  const SharedMemory::Hold hold{offset, size, SharedMemory::kOutgoing};
  block.shared.hold(hold);
  return hold;
}

std::span<const u8> Copier::stored(u32 address, u32 size) const {
  const SharedMemory::Hold& hold = warp_.async.open_stores.emplace_back(hold_source(address, size));
  return {warp_.block.shared.bytes() + hold.offset, size};
}

std::span<const u8> Copier::sent(u32 address, u32 size, u32 mbarrier) const {
  const SharedMemory::Hold hold = hold_source(address, size);
  Mbarrier(warp_, mbarrier, lane_)
      .cover(std::make_shared<HeldBytes>(HeldBytes{&warp_.block.shared, {hold}}));
  return {warp_.block.shared.bytes() + hold.offset, size};
}

void Copier::land(std::span<const u8> bytes, u32 address, u32 mbarrier,
                  const Reduction* reduction) const {
  const auto size = static_cast<u32>(bytes.size());
  const auto [block, offset] = find_shared(warp_, address, size, lane_);
  Mbarrier barrier(warp_, mbarrier, lane_);
  if (&barrier.block() != &block)
    trap(Cause::kIllegal, lane_, "copies to ", Hex{address},
         " with the mbarrier of another block, at ", Hex{mbarrier});
  if (size == 0) return;
  if (holds_any(block.shared, offset, size, SharedMemory::kOutgoing)) {
    trap(Cause::kNotAwaited, lane_, "copies to ", size, " bytes of shared memory at ", Hex{address},
         ", before the wait for the copy or product that reads them");
  }
  deliver(reduction, bytes, block.shared.bytes() + offset);
  if (block.cluster.races) block.cluster.races->mark_written(block.rank, offset, size);
  const SharedMemory::Hold hold{offset, size, SharedMemory::kIncoming};
  block.shared.hold(hold);
  barrier.cover(std::make_shared<HeldBytes>(HeldBytes{&block.shared, {hold}}));
  barrier.arrive(0, -static_cast<s32>(size));
}

void Copier::land_in_each(std::span<const u8> bytes, u32 address, u32 mbarrier, u32 blocks) const {
  constexpr u32 kOffset = (1 << kRankShift) - 1;
  if (blocks >> warp_.block.cluster.blocks.size() != 0) {
    trap(Cause::kIllegal, lane_, "copies to the blocks of the mask ", Hex{blocks},
         ", and its cluster has ", warp_.block.cluster.blocks.size());
  }
  for_each_lane(blocks, [&](u32 rank) {
    land(bytes, rank << kRankShift | (address & kOffset),
         rank << kRankShift | (mbarrier & kOffset));
  });
}

In<> take_bracketed(Decoder& d, unsigned rows) {
  const ir::Operand& operand = d.take();
  d.require(operand.text.starts_with("[UR") && operand.text.find('+') == std::string::npos);
  return d.register_in(operand.registers[0], rows);
}

void ignore_cache_policy(Decoder& d) {
  if (d.left() == 1 && d.peek().text.starts_with("desc[")) d.take();
}

}  // namespace unkern::execute
