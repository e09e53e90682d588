#pragma once

#include "object/elf/model.h"

namespace unkern::amdgpu {

enum RelocationNumber : std::uint32_t {
  kAbs32Low = 1,
  kAbs32High = 2,
  kAbs64 = 3,
  kRel32 = 4,
  kRel64 = 5,
  kAbs32 = 6,
  kGot32 = 7,
  kGot32Low = 8,
  kGot32High = 9,
  kRel32Low = 10,
  kRel32High = 11,
  kRelative64 = 13,
  kRel16 = 14,
};

using elf::RelocationType;

inline constexpr RelocationType kRelocationTypes[] = {
    {kAbs32Low, "R_AMDGPU_ABS32_LO", "@abs32@lo"},
    {kAbs32High, "R_AMDGPU_ABS32_HI", "@abs32@hi"},
    {kAbs64, "R_AMDGPU_ABS64", "@abs64"},
    {kRel32Low, "R_AMDGPU_REL32_LO", "@rel32@lo"},
    {kRel32High, "R_AMDGPU_REL32_HI", "@rel32@hi"},
    {kRel64, "R_AMDGPU_REL64", "@rel64"},
    {kGot32Low, "R_AMDGPU_GOTPCREL32_LO", "@gotpcrel32@lo"},
    {kGot32High, "R_AMDGPU_GOTPCREL32_HI", "@gotpcrel32@hi"},
    {kGot32, "R_AMDGPU_GOTPCREL", "@gotpcrel"},
    {kRel32, "R_AMDGPU_REL32"},
    {kAbs32, "R_AMDGPU_ABS32"},
    {kRelative64, "R_AMDGPU_RELATIVE64"},
    {kRel16, "R_AMDGPU_REL16"},
};

inline constexpr elf::RelocationTypes kRelocations{kRelocationTypes, "R_AMDGPU_ABS64"};

/// Empty if the type has none.
constexpr std::string_view specifier_of(std::uint32_t type) {
  for (const RelocationType& known : kRelocationTypes) {
    if (known.number == type) return known.specifier;
  }
  return {};
}

constexpr bool is_through_got(std::uint32_t type) { return type >= kGot32 && type <= kGot32High; }

/// Whether it gives the distance from its own place to its symbol.
constexpr bool is_distance(std::uint32_t type) {
  return type == kRel32 || type == kRel64 || type == kRel32Low || type == kRel32High ||
         type == kRel16;
}

/// The same, or to its symbol's entry in the global offset table.
constexpr bool is_relative(std::uint32_t type) { return is_distance(type) || is_through_got(type); }

/// Of an operand with that specifier.
constexpr unsigned literal_size(std::uint32_t type) {
  return type == kAbs64 || type == kRel64 || type == kGot32 ? 8 : 4;
}

/// Of the address that it fills in; 0 if it fills in none.
constexpr std::size_t address_size(std::uint32_t type) {
  return type == kAbs64 || type == kRel64 ? 8 : type == kAbs32 || type == kRel32 ? 4 : 0;
}

}  // namespace unkern::amdgpu
