// Atomic updates, lane by lane in their order. They are atomic on the host too.

#include <atomic>
#include <cstring>
#include <mutex>

#include "target/nvidia/execute/atomics.h"
#include "target/nvidia/execute/loads.h"
#include "target/nvidia/execute/mbarriers.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/minifloat.h"

namespace unkern::execute {
namespace {

using Type = Update::Type;

u64 update_halves(const Update& update, Format format, u64 old, u64 operand) {
  u64 result = 0;
  for (const unsigned shift : {0, 16}) {
    const double a = decode_float(format, old >> shift & 0xffff);
    const double b = decode_float(format, operand >> shift & 0xffff);
    const double own = update.kind == Update::kAdd
                           ? add_to_odd(a, b)
                           : least_or_most(a, b, update.kind == Update::kMin);
    result |= u64{encode_float(format, own, Rounding::kNearest, false)} << shift;
  }
  return result;
}

u64 update_integer(const Update& update, u64 old, u64 operand, u64 swapped) {
  const u64 bias = update.type == Type::kS32   ? 1U << 31
                   : update.type == Type::kS64 ? u64{1} << 63
                                               : 0;
  switch (update.kind) {
    case Update::kAdd:
      return old + operand;
    case Update::kMin:
      return std::min(old ^ bias, operand ^ bias) ^ bias;
    case Update::kMax:
      return std::max(old ^ bias, operand ^ bias) ^ bias;
    case Update::kIncrement:
      return old >= operand ? 0 : old + 1;
    case Update::kDecrement:
      return old == 0 || old > operand ? operand : old - 1;
    case Update::kAnd:
      return old & operand;
    case Update::kOr:
      return old | operand;
    case Update::kXor:
      return old ^ operand;
    case Update::kExchange:
      return operand;
    default:
      return old == operand ? swapped : old;
  }
}

u64 updated(const Update& update, u64 old, u64 operand, u64 swapped) {
  const auto single = [](u64 bits) {
    return flushed(std::bit_cast<float>(static_cast<u32>(bits)));
  };
  switch (update.type) {
    case Type::kF32:
      return canonical(flushed(single(old) + single(operand)));
    case Type::kF64:
      return std::bit_cast<u64>(std::bit_cast<double>(old) + std::bit_cast<double>(operand));
    case Type::kHalves:
      return update_halves(update, kHalf, old, operand);
    case Type::kBfloats:
      return update_halves(update, kBfloat, old, operand);
    default:
      return update_integer(update, old, operand, swapped);
  }
}

template <typename T>
u64 apply_as(const Update& update, u8* bytes, u64 operand, u64 swapped, bool& has_changed) {
  const std::atomic_ref place(*reinterpret_cast<T*>(bytes));
  for (T old = place.load();;) {
    const auto fresh = static_cast<T>(updated(update, old, operand, swapped));
    if (fresh == old) return old;
    if (place.compare_exchange_weak(old, fresh)) return has_changed = true, old;
  }
}

// The host may have no atomics of 16 bytes, so these take turns.
Action exchange_wide(Decoder& d, Space space) {
  using Words = std::array<u32, 4>;
  static std::mutex turn;
  const bool compares = d.exactly_one_of("EXCH CAS") == 1;
  const PredicateOut done = d.optional_predicate_out();
  const Out out = d.out(4);
  const Address address = d.address(has_wide_addresses(space));
  const In<> expected = d.in(4);
  const In<> fresh = compares ? d.in(4) : expected;
  return Action::scalar([=](Warp& warp, Mask mask) {
    const Pointers places = locate(warp, space, address, mask, {sizeof(Words), Use::kAtomic});
    note_poll(warp, space, address, mask);
    const std::scoped_lock lock(turn);
    for_each_lane(mask, [&](unsigned lane) {
      const auto words_of = [&](In<> in) {
        return Words{warp[in][lane], warp[in + 1][lane], warp[in + 2][lane], warp[in + 3][lane]};
      };
      Words old;
      std::memcpy(&old, places[lane], sizeof old);
      if (const Words own = words_of(fresh);
          own != old && (!compares || old == words_of(expected))) {
        std::memcpy(places[lane], &own, sizeof own);
        warp.block.cluster.has_changed = true;
      }
      for (unsigned i = 0; i < old.size(); ++i) warp.rows[out.row + i][lane] = old[i];
    });
    warp.set(done, mask, kAllLanes);
  });
}

// A generic one has a predicate that is false where the GPU leaves the work to a loop. Here it
// never does.
Action atomic(Decoder& d) {
  if (d.has("ARRIVE")) return arrive_atomically(d);
  const Space space = take_space(d).space;
  if (d.has("128")) return exchange_wide(d, space);
  const bool has_result = !d.mnemonic().starts_with("RED");
  const bool counts = d.has("POPC") && d.has("INC") && d.has("32");
  const bool tells_success = d.has("CAST");
  d.ignore("SPIN");
  const auto kind = counts ? Update::kAdd
                    : tells_success
                        ? Update::kSwap
                        : static_cast<Update::Kind>(d.exactly_one_of(Update::kKindNames));
  const auto [update, elements] = take_update(d, kind);
  const unsigned rows = update.size() / 4;
  const PredicateOut done = has_result ? d.optional_predicate_out() : PredicateOut();
  const Out out = has_result && d.next_is(OperandKind::kRegister) ? d.out(rows * elements) : Out();
  d.require(!counts || out.is_discarded());
  const bool predicate_tells = tells_success && space == Space::kShared;
  const Address address = d.address(has_wide_addresses(space));
  const In<> operand = counts ? d.constant(std::array{1U}) : d.in(rows * elements);
  const In<> swapped = kind == Update::kSwap ? d.in(rows) : operand;
  return Action::scalar([=, update = update, elements = elements](Warp& warp, Mask mask) {
    const Pointers places =
        locate(warp, space, address, mask, {update.size() * elements, Use::kAtomic});
    const auto values = [&](In<> in) {
      return each([&](u64 low, u64 high) { return rows == 2 ? high << 32 | low : low; }, warp[in],
                  warp[in + (rows - 1)]);
    };
    Cluster& cluster = warp.block.cluster;
    note_poll(warp, space, address, mask);
    for (unsigned i = 0; i < elements; ++i) {
      const Lanes<u64> operands = values(operand + i);
      const Lanes<u64> fresh = values(swapped);
      Lanes<u64> olds{};
      for_each_lane(mask, [&](unsigned lane) {
        olds[lane] =
            update.apply(places[lane] + 4 * i, operands[lane], fresh[lane], cluster.has_changed);
      });
      const Mask same = where(std::equal_to(), olds, operands);
      warp.set(done, mask, predicate_tells ? same : kAllLanes);
      if (tells_success) olds = each([](u32 flag) -> u64 { return flag & 1; }, Flags{same});
      if (rows == 2) {
        warp.set(out, mask, olds);
      } else {
        warp.set(out + i, mask, each([](u64 old) { return static_cast<u32>(old); }, olds));
      }
    }
  });
}

constexpr Meaning kMeanings[] = {{"ATOM ATOMG ATOMS RED REDG", atomic}};

}  // namespace

u64 Update::apply(u8* bytes, u64 operand, u64 swapped, bool& has_changed) const {
  return (size() == 8 ? apply_as<u64> : apply_as<u32>)(*this, bytes, operand, swapped, has_changed);
}

std::pair<Update, unsigned> take_update(Decoder& d, Update::Kind kind) {
  constexpr std::pair<Type, unsigned> kShapes[] = {
      {Type::kU32, 1},     {Type::kS32, 1},    {Type::kU64, 1},    {Type::kS64, 1},
      {Type::kF64, 1},     {Type::kF32, 1},    {Type::kF32, 2},    {Type::kF32, 4},
      {Type::kHalves, 1},  {Type::kHalves, 2}, {Type::kHalves, 4}, {Type::kBfloats, 1},
      {Type::kBfloats, 2}, {Type::kBfloats, 4}};
  const auto [type, elements] =
      kShapes[d.one_of("32 S32 64 S64 F64 F32 F32x2 F32x4 F16x2 F16x4 F16x8 BF16x2 BF16x4 BF16x8")
                  .value_or(0)];
  if (type >= Type::kF32)
    d.require(d.has("RN") && d.has("FTZ") == (type == Type::kF32) &&
              kind <= (type >= Type::kHalves ? Update::kMax : Update::kAdd));
  return {{kind, type}, elements};
}

Action allow_last_half(Decoder& d, const Action& whole) {
  const bool swaps = d.has("CAS");
  if (!swaps && !d.mnemonic().starts_with("LD")) return whole;
  const Space space = take_space(d).space;
  if (!has_wide_addresses(space)) return whole;
  const PredicateOut done = d.optional_predicate_out();
  const Out out = d.out();
  const Address address = d.address(true);
  const In<> expected = swaps ? d.in() : d.constant(std::array{0U});
  const In<> fresh = swaps ? d.in() : expected;
  return Action::scalar([=, others = d.keep(whole)](Warp& warp, Mask mask) {
    const Lanes<u64> addresses = wide_addresses(warp, address);
    for_each_lane(mask, [&](unsigned lane) {
      const u64 at = addresses[lane];
      const Region& region = warp.worker.region_at(at);
      const bool keeps_upper_half = (warp[expected][lane] ^ warp[fresh][lane]) >> 16 == 0;
      if (region.holds(at, 4) || !region.holds(at, 2) || !keeps_upper_half) return;
      u8* bytes = locate_one(warp, space, at, lane, {2, swaps ? Use::kAtomic : Use::kRead});
      const std::atomic_ref half(*reinterpret_cast<u16*>(bytes));
      u16 old = swaps ? warp[expected][lane] : half.load();
      if (swaps)
        warp.block.cluster.has_changed |= half.compare_exchange_strong(old, warp[fresh][lane]);
      warp.rows[out.row][lane] = old;
      warp.set(done, 1U << lane, kAllLanes);
      mask &= ~(1U << lane);
    });
    if (mask != 0) (*others)(warp, mask);
  });
}

Meanings atomic_meanings() { return kMeanings; }

}  // namespace unkern::execute
