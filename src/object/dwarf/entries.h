// The entries of .debug_info, as a stream of attributes (DWARF 2 to 5, section 7.5).
#pragma once

#include "object/dwarf/section.h"

namespace unkern::dwarf {

struct UnitHeader {
  std::uint64_t version;
  std::size_t offset_size;
  std::uint64_t offset;  // in the section
};

struct Attribute {
  enum class Class {
    kOther,
    kAddress,
    kAddressIndex,
    kConstant,  // of a fixed size
    kOffset,    // into another section
    kListIndex,
    kExpression,
  };

  std::uint64_t name;
  Class type;
  std::uint64_t offset;  // of the value, in the section
  std::uint64_t size;
  std::uint64_t index;  // the value, if it is a number, before any relocation
  std::uint64_t form;
};

struct Entry {
  const UnitHeader& unit;
  std::uint64_t offset;  // in the section
  std::uint64_t tag;
  std::size_t depth;  // 0 for the unit's own
  std::span<const Attribute> attributes;
};

enum class Reach { kUnits, kAllEntries };

/// A unit's own entry comes first. `relocated` is the section that `info` is, or null for a linked
/// 64-bit file, which has no relocations to heed.
void for_each_entry(Bytes info, const Section* relocated, Bytes abbreviations, Reach reach,
                    const std::function<void(const Entry&)>& visit);

}  // namespace unkern::dwarf
