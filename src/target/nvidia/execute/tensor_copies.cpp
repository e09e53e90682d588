// TMA: copies of a box of a tensor, between global and shared memory.

#include <cstring>

#include "target/nvidia/execute/access.h"
#include "target/nvidia/execute/bulk_memory.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/minifloat.h"
#include "target/nvidia/execute/tensor_maps.h"

namespace unkern::execute {
namespace {

using Type = TensorMap::Type;

constexpr u32 kChunk = 16;
constexpr u32 kSharedAlignment = 128;
constexpr u16 kFillingNan = 0x7ff7;  // a NaN in every format, if it is repeated

TensorMap read_map(Warp& warp, u64 address, unsigned lane) {
  if (address % 64 != 0)
    trap(Cause::kMisaligned, lane, "uses a tensor map at ", Hex{address},
         ", which is no multiple of 64");
  std::array<u8, kTensorMapSize> bytes;
  for (u32 at = 0; at < kTensorMapSize; at += kChunk)
    std::memcpy(&bytes[at],
                locate_one(warp, Space::kGeneric, address + at, lane, {kChunk, Use::kRead}),
                kChunk);
  try {
    return decode_tensor_map(bytes);
  } catch (const Error& error) {
    trap(Cause::kIllegal, lane, "uses a bad tensor map at ", Hex{address}, ": ", error.what());
  }
}

struct Operands {
  unsigned rank;
  In<> shared;  // the address, and for a load then the mbarrier
  In<> corner;
  In<> map;
};

Operands take_operands(Decoder& d, unsigned before_corner) {
  const unsigned rank = d.exactly_one_of("1D 2D 3D 4D 5D") + 1;
  const In<> first = take_bracketed(d, before_corner + rank);
  return {rank, first, first + before_corner, take_bracketed(d, 2)};
}

/// Its rows lie one after the other, until they are swizzled.
class Box {
 public:
  Box(Warp& warp, const Copier& copier, const Operands& operands)
      : copier_(copier),
        map_(read_map(warp, View<u64>{warp[operands.map].rows}[0], copier.lane())),
        element_(size_of(map_.type)),
        row_(map_.box[0] * element_),
        shared_(warp[operands.shared][0]) {
    const unsigned lane = copier.lane();
    if (map_.sizes.size() != operands.rank)
      trap(Cause::kIllegal, lane, "copies ", counted(operands.rank, "dimension"),
           " of a tensor that has ", map_.sizes.size());
    if (map_.swizzle > row_)
      trap(Cause::kNotImplemented, lane,
           "copies rows that are shorter than their swizzle, which is not implemented");
    for (unsigned i = 0; i < operands.rank; ++i) {
      corner_[i] = static_cast<s32>(warp[operands.corner + i][0]);
      counts_[i] = (map_.box[i] + map_.steps[i] - 1) / map_.steps[i];
      rows_ *= i == 0 ? 1 : counts_[i];
    }
    if (corner_[0] * element_ % kChunk != 0)
      trap(Cause::kMisaligned, lane, "copies a box that starts at element ", corner_[0],
           " of its rows, which is not at a multiple of 16 bytes");
    copier.require_aligned(shared_, kSharedAlignment, "shared");
    find_shared(warp, shared_, std::min<u64>(rows_ * row_, ~0U), lane);
  }

  const TensorMap& map() const { return map_; }
  u32 shared() const { return shared_; }
  u32 size() const { return rows_ * row_; }
  bool starts_outside() const { return std::ranges::min(corner_) < 0; }

  /// Visits the part of each row that is inside the tensor, with its offset in the box.
  template <typename Visitor>
  void for_each_row(Use use, const Visitor& visit) const {
    const s64 first = std::max<s64>(corner_[0], 0);
    const s64 end = std::min<s64>(corner_[0] + map_.box[0], map_.sizes[0]);
    for (u32 row = 0; row < rows_ && first < end; ++row) {
      u64 address = map_.address + first * element_;
      bool is_inside = true;
      for (u32 i = 1, rest = row; i < map_.sizes.size(); rest /= counts_[i++]) {
        const u64 index = corner_[i] + rest % counts_[i] * map_.steps[i];
        is_inside &= index < map_.sizes[i];
        address += index * map_.strides[i - 1];
      }
      if (is_inside)
        visit(copier_.global(address, (end - first) * element_, use),
              row * row_ + (first - corner_[0]) * element_);
    }
  }

  /// It is its own inverse.
  void swizzle(std::span<u8> bytes) const {
    for (u32 at = 0; at < bytes.size() && map_.swizzle != 0; at += kChunk) {
      const u32 other = swizzled(shared_ + at, map_.swizzle) - shared_;
      if (other <= at) continue;
      std::array<u8, kChunk> kept;
      std::memcpy(kept.data(), &bytes[at], kChunk);
      std::memcpy(&bytes[at], &bytes[other], kChunk);
      std::memcpy(&bytes[other], kept.data(), kChunk);
    }
  }

 private:
  const Copier& copier_;
  TensorMap map_;
  u32 element_;
  u32 row_;
  u32 shared_;
  u64 rows_ = 1;
  std::array<s64, kMostDimensions> corner_{};
  std::array<u32, kMostDimensions> counts_{};
};

/// Rounds to TF32 if the type asks for it. Returns whether there is a float whose result is in
/// doubt.
bool convert_floats(Type type, std::span<u8> bytes) {
  const bool rounds = type == Type::kTf32 || type == Type::kTf32Ftz;
  const bool may_flush = type == Type::kF32Ftz || type == Type::kTf32Ftz;
  bool has_doubt = false;
  for (std::size_t at = 0; at < bytes.size() && (rounds || may_flush); at += 4) {
    u32 old = 0;
    std::memcpy(&old, &bytes[at], 4);
    const auto value = std::bit_cast<float>(old);
    const u32 fresh = rounds ? encode_float(kTf32, value, Rounding::kNearest, false) << 13 : old;
    has_doubt |= fresh != old || (may_flush && std::fpclassify(value) == FP_SUBNORMAL);
    std::memcpy(&bytes[at], &fresh, 4);
  }
  return has_doubt;
}

// A multicast has its blocks in the upper half of a further operand.
Action load_box(Decoder& d) {
  const Operands operands = take_operands(d, 2);
  const std::optional<In<>> blocks = d.has("MULTICAST") ? std::optional(d.in()) : std::nullopt;
  ignore_cache_policy(d);
  return Action::scalar([=, in_doubt = d.approximation("UTMALDG")](Warp& warp, Mask mask) {
    const Copier copier(warp, mask);
    const Box box(warp, copier, operands);
    std::vector<u8> bytes(box.size());
    for (u32 at = 0; at < bytes.size() && box.map().fills_with_nan; at += 2)
      std::memcpy(&bytes[at], &kFillingNan, 2);
    u32 inside = 0;
    box.for_each_row(Use::kRead, [&](std::span<const u8> row, u32 offset) {
      std::memcpy(&bytes[offset], row.data(), row.size());
      if (convert_floats(box.map().type, {&bytes[offset], row.size()})) warp.worker.note(in_doubt);
      inside += row.size();
    });
    if (box.map().fills_with_nan && inside != bytes.size()) warp.worker.note(in_doubt);
    box.swizzle(bytes);
    const u32 mbarrier = warp[operands.shared + 1][0];
    if (blocks) return copier.land_in_each(bytes, box.shared(), mbarrier, warp[*blocks][0] >> 16);
    copier.land(bytes, box.shared(), mbarrier);
  });
}

Reduction reduction_of(Update::Kind kind, Type type, unsigned lane) {
  using enum Update::Type;
  constexpr Update::Type kTypes[] = {kU32,    kU32, kU32, kS32,     kU64, kS64,
                                     kHalves, kF32, kF64, kBfloats, kF32};
  const auto index = static_cast<unsigned>(type);
  const bool counts = kind == Update::kIncrement || kind == Update::kDecrement;
  if (type >= Type::kU32 && index < std::size(kTypes)) {
    const Update::Type own = kTypes[index];
    if (own >= kF32 ? kind <= (own >= kHalves ? Update::kMax : Update::kAdd)
                    : !counts || own == kU32)
      return {{kind, own}, type == Type::kF32};
  }
  trap(Cause::kNotImplemented, lane,
       "reduces into a tensor of a type for which that is not implemented");
}

Action store_box(Decoder& d) {
  std::optional<Update::Kind> kind;
  if (d.mnemonic() == "UTMAREDG")
    kind = static_cast<Update::Kind>(d.exactly_one_of(Update::kKindNames));
  const Operands operands = take_operands(d, 1);
  ignore_cache_policy(d);
  return Action::scalar([=](Warp& warp, Mask mask) {
    const Copier copier(warp, mask);
    const Box box(warp, copier, operands);
    if (box.starts_outside())
      trap(Cause::kIllegal, copier.lane(), "stores a box at a negative coordinate");
    const Reduction reduction =
        kind ? reduction_of(*kind, box.map().type, copier.lane()) : Reduction();
    const std::span<const u8> source = copier.stored(box.shared(), box.size());
    std::vector<u8> bytes(source.begin(), source.end());
    box.swizzle(bytes);
    box.for_each_row(Use::kWrite, [&](std::span<u8> row, u32 offset) {
      deliver(kind ? &reduction : nullptr, {&bytes[offset], row.size()}, row.data());
    });
  });
}

Action prefetch_box(Decoder& d) {
  d.require(d.has("L2"));
  take_operands(d, 2);
  ignore_cache_policy(d);
  return Action::scalar([](Warp&, Mask) {});
}

// Each copy reads its map afresh.
Action control_cache(Decoder& d) {
  if (d.exactly_one_of("IVALL IV PF") != 0) take_bracketed(d, 2);
  return Action::scalar([](Warp&, Mask) {});
}

constexpr Meaning kMeanings[] = {
    {"UTMALDG", load_box},
    {"UTMASTG UTMAREDG", store_box},
    {"UTMAPF", prefetch_box},
    {"UTMACCTL", control_cache},
};

}  // namespace

Meanings tensor_copy_meanings() { return kMeanings; }

}  // namespace unkern::execute
