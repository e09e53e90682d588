#include "target/nvidia/execute/driver_bank.h"

#include <cmath>
#include <cstring>

#include "target/nvidia/cubin/driver_words.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/execute/launch.h"

namespace unkern::execute {
namespace {

using Words = std::array<u32, 3>;

constexpr u32 kAbsent = 1 << 16;

struct Field {
  std::array<u32, 3> offsets;  // from sm_75, from sm_90 and from sm_100
  unsigned words;
  Words (*value)(const Launch&);

  u32 offset(unsigned sm) const { return offsets[sm >= 100 ? 2 : sm >= 90 ? 1 : 0]; }
};

// One that listings have a name for.
constexpr Field named(std::string_view name, Words (*value)(const Launch&)) {
  const nvidia::DriverField& field = *nvidia::find_driver_field(name);
  const auto at = [&](unsigned sm) { return field.offset(sm).value_or(kAbsent); };
  return {{at(80), at(90), at(100)}, field.words, value};
}

Words words_of(u64 value) { return {static_cast<u32>(value), static_cast<u32>(value >> 32)}; }
Words words_of(Extent extent) { return {extent.x, extent.y, extent.z}; }

// Code multiplies by it and cuts off, so it must not be too small.
u32 reciprocal_of(u32 size) {
  const float nearest = 1.0F / static_cast<float>(size);
  return std::bit_cast<u32>(nearest) + (double{nearest} * size < 1 ? 1 : 0);
}

using L = const Launch&;
constexpr Field kFields[] = {
    named("blockDim", [](L l) { return words_of(l.geometry.block); }),
    named("gridDim", [](L l) { return words_of(l.geometry.grid); }),
    {{0x18, kAbsent, kAbsent},
     2,
     [](L) {
       return Words{0, kSharedWindow};
     }},
    {{0x20, 0x20, 0x2f8},
     2,
     [](L) {
       return Words{0, kLocalWindow};
     }},
    named("stackPointer", [](L) { return Words{LocalMemory::kTop}; }),
    named("dynamicSharedSize", [](L l) { return Words{l.geometry.shared}; }),
    named("gridId", [](L l) { return words_of(l.number); }),
    {{0x40, kAbsent, kAbsent}, 2, [](L l) { return words_of(l.banks[0].address); }},
    {{kAbsent, 0x198, 0x348},
     2,
     [](L l) { return words_of(l.banks[0].address + nvidia::parameter_base(l.program.sm)); }},
    {{0x50, 0xd0, 0x120}, 2, [](L l) { return words_of(l.banks[3].address); }},
    // %envreg1 and %envreg2, in which cooperative groups find their barrier.
    {{0x8c, 0x44, 0x254},
     2,
     [](L l) {
       return Words{words_of(l.workspace)[1], words_of(l.workspace)[0]};
     }},
    named("smCount", [](L l) { return Words{l.limits.processors}; }),
    {{0x114, 0x114, 0x16c}, 1, [](L l) { return Words{l.limits.shared_reserved}; }},
    {{kAbsent, 0x68, 0x278}, 1, [](L l) { return Words{l.limits.shared_reserved}; }},
    {{0x124, 0x6c, 0x27c}, 1, [](L) { return Words{kScratchOffset}; }},
    {{kAbsent, 0x13c, 0x2bc}, 1, [](L l) { return Words{l.shared_size}; }},
    // The descriptor that advises the caches.
    named("globalDescriptor", [](L) { return Words{}; }),
    {{kAbsent, 0x140, 0x36c}, 1, [](L l) { return Words{l.geometry.cluster ? 1U : 0U}; }},
    named("clusterDim", [](L l) { return words_of(l.cluster); }),
    {{kAbsent, 0x150, 0x2b0},
     3,
     [](L l) {
       return Words{reciprocal_of(l.cluster.x), reciprocal_of(l.cluster.y),
                    reciprocal_of(l.cluster.z)};
     }},
    named("clusterCount", [](L l) { return words_of(l.clusters); }),
    named("clusterSize", [](L l) { return words_of(l.cluster.count()); }),
};

}  // namespace

bool is_known_word(unsigned sm, u32 offset) {
  return offset >= nvidia::parameter_base(sm) ||
         std::ranges::any_of(kFields, [&](const Field& field) {
           return offset - field.offset(sm) < 4 * field.words;
         });
}

void fill_driver_bank(const Launch& launch, u8* bank) {
  for (const Field& field : kFields) {
    if (const u32 offset = field.offset(launch.program.sm); offset != kAbsent)
      std::memcpy(bank + offset, field.value(launch).data(), 4 * field.words);
  }
}

}  // namespace unkern::execute
