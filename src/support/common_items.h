#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace unkern {

/// The indices of items that two sequences have in common, rising in both. As in a patience diff,
/// items that occur once in each are matched first, so it is quick but need not be the longest.
std::vector<std::pair<std::size_t, std::size_t>> common_items(std::span<const std::uint64_t> a,
                                                              std::span<const std::uint64_t> b);

}  // namespace unkern
