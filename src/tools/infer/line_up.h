#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/infer/index_set.h"

namespace unkern::infer {

struct LineUp {
  std::vector<std::uint32_t> row;                  // of items
  std::vector<std::vector<std::uint32_t>> places;  // in it, of each sequence's items; rising
  /// For each place, the earlier ones that no sequence shows to be so.
  std::vector<IndexSet> unordered;
};

/// One row of which each sequence is a selection. No sequence may hold an item twice. An item
/// stands in the row once, unless it changes places with others, as the two types of a conversion
/// do.
LineUp line_up(std::span<const std::vector<std::uint32_t>> sequences);

}  // namespace unkern::infer
