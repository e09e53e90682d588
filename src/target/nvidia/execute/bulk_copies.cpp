// Copies of runs of bytes, and stores to a cluster's shared memory that an mbarrier counts.

#include <cstring>

#include "target/nvidia/execute/bulk_memory.h"
#include "target/nvidia/execute/launch.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

constexpr u32 kUnit = 16;

Update::Kind take_kind(Decoder& d) {
  const unsigned kind = d.exactly_one_of(Update::kKindNames);
  d.require(kind <= Update::kXor);
  return static_cast<Update::Kind>(kind);
}

Reduction take_reduction(Decoder& d) {
  using enum Update::Type;
  constexpr Update::Type kTypes[] = {kU32, kS32, kU64, kS64, kF32, kF64, kHalves, kBfloats};
  const Update update{take_kind(d),
                      kTypes[d.one_of("U32 S32 U64 S64 F32 F64 F16 BF16").value_or(0)]};
  if (update.type >= kF32)
    d.require(d.has("RN") && update.kind <= (update.type >= kHalves ? Update::kMax : Update::kAdd));
  return {update, update.type == kF32 && !d.has("FTZ")};
}

// The modifiers name the destination's space and then the source's. A shared destination has its
// mbarrier in the next register. The last operand has the length, and above it a multicast's
// blocks.
Action copy_run(Decoder& d) {
  const bool is_to_shared = d.exactly_one_of("G S") == 1;
  const bool is_from_shared = d.exactly_one_of("G S") == 1;
  const bool is_multicast = d.has("MULTICAST");
  const Reduction* reduction = d.mnemonic() == "UBLKRED" ? d.keep(take_reduction(d)) : nullptr;
  d.require(is_from_shared ? !is_multicast : is_to_shared);
  d.ignore("LTC64B LTC128B LTC256B STRONG SM GPU SYS");
  const In<> to = take_bracketed(d, 2);
  const In<> from = take_bracketed(d, is_from_shared ? 1 : 2);
  const In<> extent = d.in();
  ignore_cache_policy(d);
  return Action::scalar([=](Warp& warp, Mask mask) {
    const Copier copier(warp, mask);
    const u32 size = (warp[extent][0] & 0xffff) * kUnit;
    const u64 source = is_from_shared ? warp[from][0] : View<u64>{warp[from].rows}[0];
    const u64 target = is_to_shared ? warp[to][0] : View<u64>{warp[to].rows}[0];
    copier.require_aligned(source, kUnit, is_from_shared ? "shared" : "global");
    copier.require_aligned(target, kUnit, is_to_shared ? "shared" : "global");
    if (size == 0) return;
    if (!is_to_shared)
      return deliver(reduction, copier.stored(source, size),
                     copier.global(target, size, Use::kWrite).data());
    const u32 mbarrier = warp[to + 1][0];
    const std::span<const u8> bytes = is_from_shared ? copier.sent(source, size, mbarrier)
                                                     : copier.global(source, size, Use::kRead);
    if (is_multicast) return copier.land_in_each(bytes, target, mbarrier, warp[extent][0] >> 16);
    copier.land(bytes, target, mbarrier, reduction);
  });
}

Action prefetch_run(Decoder& d) {
  d.require(d.has("L2"));
  take_bracketed(d, 2);
  d.in();
  ignore_cache_policy(d);
  return Action::scalar([](Warp&, Mask) {});
}

Action commit_stores(Decoder& d) {
  const u8 scoreboards = d.instruction.result_signals | d.instruction.source_signals;
  d.program.copy_scoreboards |= scoreboards;
  return Action::scalar([=](Warp& warp, Mask) {
    warp.copy_groups.push_back({scoreboards, std::exchange(warp.async.open_stores, {})});
  });
}

// The pair of registers has the address and then the mbarrier. No compiler adds an offset to them.
Action store_counted(Decoder& d) {
  const Reduction* reduction =
      d.mnemonic() == "REDAS" ? d.keep(Reduction{take_update(d, take_kind(d)).first}) : nullptr;
  const u32 size =
      reduction != nullptr ? reduction->update.size() : 4U << d.one_of("32 64 128").value_or(0);
  const Address pair = d.address(false);
  d.require(pair.has_wide_base && pair.offset == 0 && pair.uniform.is_constant);
  return Action::scalar([=, data = d.in(size / 4)](Warp& warp, Mask mask) {
    for_each_lane(mask, [&](unsigned lane) {
      std::array<u8, kUnit> bytes{};
      for (u32 at = 0; at < size; at += 4)
        std::memcpy(&bytes[at], &warp[data].rows[at / 4][lane], 4);
      const Copier copier(warp, 1U << lane);
      copier.require_aligned(warp[pair.base][lane], size, "shared");
      copier.land(std::span(bytes).first(size), warp[pair.base][lane], warp[pair.base + 1][lane],
                  reduction);
    });
  });
}

constexpr Meaning kMeanings[] = {
    {"UBLKCP UBLKRED", copy_run},
    {"UBLKPF", prefetch_run},
    {"UTMACMDFLUSH", commit_stores},
    {"STAS REDAS", store_counted},
};

}  // namespace

Meanings bulk_copy_meanings() { return kMeanings; }

}  // namespace unkern::execute
