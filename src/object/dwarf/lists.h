// Lists of address ranges and of locations, in the formats before DWARF 5 and from it.
#pragma once

#include <unordered_set>

#include "object/dwarf/section.h"

namespace unkern::dwarf {

/// Takes note of the address that an expression starts with, if it does.
void note_expression(Section& section, std::uint64_t offset, std::uint64_t size);

class Lists {
 public:
  enum class Kind { kRanges, kLocations };
  /// The place that has this index in .debug_addr.
  using Indexed = std::function<std::optional<CodePlace>(std::uint64_t index)>;

  Lists(Section& section, Kind kind, const Mover& move)
      : section_(section), kind_(kind), move_(move), splices_(section.bytes()) {}

  /// Each moves the list at `offset`, once. Its ranges count from `base`, if there is one.
  void move_old_list(std::uint64_t offset, std::optional<CodePlace> base);
  void move_list(std::uint64_t offset, std::optional<CodePlace> base, const Indexed& indexed);

  /// Where the list with that index is, by the table of offsets at `table`.
  std::uint64_t find(std::uint64_t table, std::uint64_t index, std::size_t offset_size) const;

  /// Makes room for the numbers that have grown, and tells where each offset has gone.
  std::function<std::uint64_t(std::uint64_t)> finish();

 private:
  void move_distance(Cursor& in, const std::optional<CodePlace>& from, Side side);

  Section& section_;
  Kind kind_;
  const Mover& move_;
  Splices splices_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace unkern::dwarf
