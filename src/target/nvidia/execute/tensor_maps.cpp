// PTX's `tensormap.replace` compiles to plain stores, so kernels may change a map or build one from
// zeros. The first 64 bytes therefore have each field where those stores put it. The rest is zero,
// but for a mark at the end that `encode` leaves. Bit 21 of the second 64-bit word has no meaning,
// since CUTLASS and Triton clear it.

#include "target/nvidia/execute/tensor_maps.h"

#include <algorithm>
#include <cstring>

#include "support/fail.h"

namespace unkern {
namespace execute {
namespace {

using Type = TensorMap::Type;

struct Layout {
  u64 address;
  u32 flags;
  std::array<u32, 4> strides;  // bits 4 to 35 of each
  u32 stride_tops;             // 4 more bits of each
  std::array<u32, kMostDimensions> last_indices;
  std::array<u8, 3> steps;  // 3 bits for each, less one
  std::array<u8, kMostDimensions> last_in_box;
  std::array<u8, 60> zeros;
  u64 mark;
};
static_assert(sizeof(Layout) == kTensorMapSize);

constexpr u64 kMark = 0x4d546e72656b6e75;  // "unkernTM"

enum Flag : u32 {
  kRankShift = 4,
  kTypeShift = 7,
  kSwizzleShift = 13,
  kFillsWithNan = 1 << 15,
  kRoundsToTf32 = 1 << 16,
  kKnownFlags =
      7 << kRankShift | 15 << kTypeShift | 3 << kSwizzleShift | kFillsWithNan | kRoundsToTf32,
};

constexpr Type kTypes[] = {Type::kU8,     Type::kU16, Type::kU32, Type::kS32,
                           Type::kU64,    Type::kS64, Type::kF16, Type::kF32,
                           Type::kF32Ftz, Type::kF64, Type::kBf16};

void check_dimension(const TensorMap& map, std::size_t i) {
  if (map.sizes[i] - 1 >= u64{1} << 32)
    fail("dimension ", i, " has ", map.sizes[i], " elements, and must have 1 to 2^32");
  if (map.box[i] - 1 >= 256)
    fail("the box spans ", map.box[i], " elements of dimension ", i, ", and must span 1 to 256");
  if (map.steps[i] - 1 >= 8)
    fail("dimension ", i, " has a step of ", map.steps[i], ", which must be 1 to 8");
  if (i != 0 && (map.strides[i - 1] % 16 != 0 || map.strides[i - 1] >> 40 != 0))
    fail("dimension ", i, " has a stride of ", map.strides[i - 1],
         " bytes, which must be a multiple of 16 below 2^40");
}

void check(const TensorMap& map) {
  const std::size_t rank = map.sizes.size();
  if (rank == 0 || rank > kMostDimensions)
    fail("it has ", rank, " dimensions, and must have 1 to 5");
  if (map.strides.size() != rank - 1 || map.box.size() != rank || map.steps.size() != rank)
    fail("each dimension needs a size, a box and a step, and each but the first a stride");
  if (map.type > Type::kTf32Ftz)
    fail("the type ", static_cast<unsigned>(map.type), " is not known");
  if (map.address == 0 || map.address % 16 != 0)
    fail("its address is ", Hex{map.address}, ", and must be a multiple of 16 other than 0");
  for (std::size_t i = 0; i < rank; ++i) check_dimension(map, i);
  const u32 row = map.box[0] * size_of(map.type);
  if (row % 16 != 0)
    fail("a row of the box has ", counted(row, "byte"), ", which is no multiple of 16");
  if (map.swizzle != 0 && map.swizzle != 32 && map.swizzle != 64 && map.swizzle != 128)
    fail("its swizzle is ", map.swizzle, ", and must be 0, 32, 64 or 128");
  if (map.swizzle != 0 && row > map.swizzle)
    fail("a row of the box has ", row, " bytes, which is more than the swizzle's ", map.swizzle);
  if (map.fills_with_nan && map.type < Type::kF16) fail("integers cannot be filled with NaN");
}

u32 flags_of(const TensorMap& map) {
  const Type type = map.type == Type::kTf32      ? Type::kF32
                    : map.type == Type::kTf32Ftz ? Type::kF32Ftz
                                                 : map.type;
  return (map.sizes.size() - 1) << kRankShift |
         (std::ranges::find(kTypes, type) - kTypes) << kTypeShift |
         std::bit_width(map.swizzle / 32) << kSwizzleShift |
         (all_if(map.fills_with_nan) & kFillsWithNan) | (all_if(type != map.type) & kRoundsToTf32);
}

Type type_in(u32 flags) {
  const Type type = kTypes[flags >> kTypeShift & 15];
  if ((flags & kRoundsToTf32) == 0) return type;
  return type == Type::kF32 ? Type::kTf32 : type == Type::kF32Ftz ? Type::kTf32Ftz : type;
}

}  // namespace

u32 size_of(TensorMap::Type type) {
  constexpr u8 kSizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  return kSizes[static_cast<unsigned>(type)];
}

TensorMap decode_tensor_map(std::span<const u8, kTensorMapSize> bytes) {
  Layout layout;
  std::memcpy(&layout, bytes.data(), sizeof(layout));
  if ((layout.mark != kMark && layout.mark != 0) || layout.zeros != decltype(layout.zeros){})
    fail("neither unkern nor a kernel has encoded it, and a real driver's maps cannot be used");
  const unsigned rank = (layout.flags >> kRankShift & 7) + 1;
  if ((layout.flags & ~(kKnownFlags | 1 << 21)) != 0 || rank > kMostDimensions ||
      (layout.flags >> kTypeShift & 15) >= std::size(kTypes))
    fail("its rank, type, swizzle or interleaving is not implemented");
  const unsigned swizzle = layout.flags >> kSwizzleShift & 3;
  TensorMap map{.type = type_in(layout.flags),
                .address = layout.address,
                .swizzle = swizzle == 0 ? 0 : 16U << swizzle,
                .fills_with_nan = (layout.flags & kFillsWithNan) != 0};
  const u32 steps = layout.steps[1] << 8 | layout.steps[0];
  for (unsigned i = 0; i < rank; ++i) {
    map.sizes.push_back(u64{layout.last_indices[i]} + 1);
    map.box.push_back(layout.last_in_box[i] + 1);
    map.steps.push_back((steps >> 3 * i & 7) + 1);
    if (i + 1 < rank)
      map.strides.push_back((u64{layout.stride_tops >> 4 * i & 15} << 32 | layout.strides[i]) * 16);
  }
  check(map);
  return map;
}

}  // namespace execute

std::array<std::uint8_t, 128> TensorMap::encode() const {
  within([] { return "bad tensor map"; }, [&] { execute::check(*this); });
  execute::Layout layout{
      .address = address, .flags = execute::flags_of(*this), .mark = execute::kMark};
  unsigned all_steps = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    layout.last_indices[i] = sizes[i] - 1;
    layout.last_in_box[i] = box[i] - 1;
    all_steps |= (steps[i] - 1) << 3 * i;
  }
  layout.steps = {static_cast<std::uint8_t>(all_steps), static_cast<std::uint8_t>(all_steps >> 8)};
  for (std::size_t i = 0; i < strides.size(); ++i) {
    layout.strides[i] = strides[i] >> 4;
    layout.stride_tops |= strides[i] >> 36 << 4 * i;
  }
  return std::bit_cast<std::array<std::uint8_t, 128>>(layout);
}

}  // namespace unkern
