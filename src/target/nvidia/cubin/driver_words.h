// Where a driver puts special values into constant bank 0, before a kernel's parameters. The places
// are those from which ptxas reads PTX's special registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace unkern::nvidia {

struct DriverField {
  static constexpr std::array<unsigned, 5> kGenerations = {30, 50, 70, 90, 100};

  std::string_view name;  // in listings; one of three words takes `.x`, `.y` or `.z`
  unsigned words;
  unsigned first_sm;
  std::array<std::uint32_t, kGenerations.size()> offsets;  // from each of those on

  constexpr std::optional<std::uint32_t> offset(unsigned sm) const {
    if (sm < first_sm) return {};
    return offsets[std::ranges::upper_bound(kGenerations, sm) - kGenerations.begin() - 1];
  }
};

inline constexpr DriverField kDriverFields[] = {
    {"blockDim", 3, 30, {0x28, 0x8, 0x0, 0x0, 0x360}},
    {"gridDim", 3, 30, {0x34, 0x14, 0xc, 0xc, 0x370}},
    {"stackPointer", 1, 30, {0x44, 0x20, 0x28, 0x28, 0x37c}},
    {"dynamicSharedSize", 1, 30, {0x114, 0xfc, 0x2c, 0x2c, 0x2ac}},
    {"gridId", 2, 30, {0xdc, 0x28, 0x30, 0x30, 0x140}},
    {"smCount", 1, 70, {0, 0, 0x10c, 0x10c, 0x2d0}},
    {"globalDescriptor", 2, 80, {0, 0, 0x118, 0x208, 0x358}},
    {"clusterDim", 3, 90, {0, 0, 0, 0x144, 0x2a0}},
    {"clusterCount", 3, 90, {0, 0, 0, 0x15c, 0x2c0}},
    {"clusterSize", 1, 90, {0, 0, 0, 0x188, 0x2cc}}};

/// Null if there is none of that name.
constexpr const DriverField* find_driver_field(std::string_view name) {
  const auto* field = std::ranges::find(kDriverFields, name, &DriverField::name);
  return field != std::end(kDriverFields) ? field : nullptr;
}

}  // namespace unkern::nvidia
