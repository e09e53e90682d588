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

/// Calls `visit` with the attributes of each entry. A unit's own entry comes first, and `is_unit`
/// is true for it.
using EntryVisitor =
    std::function<void(const UnitHeader&, bool is_unit, std::span<const Attribute> attributes)>;
void for_each_entry(const Section& info, Bytes abbreviations, const EntryVisitor& visit);

/// The same for a linked 64-bit file, which has no relocations to heed.
void for_each_linked_entry(Bytes info, Bytes abbreviations,
                           const std::function<void(const Entry&)>& visit);

}  // namespace unkern::dwarf
