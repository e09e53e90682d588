// How many registers an image instruction names: for its data, as `dmask`, `tfe` and `d16` say, and
// for its addresses, as `dim` and `a16` say.
#pragma once

#include "tools/learn/amdgpu/bit_roles.h"
#include "tools/learn/amdgpu/query_pool.h"

namespace unkern::gcn::learn {

struct ImageWidths {
  /// For each value of the bits that steer the data, or the addresses, a word with that value.
  /// There is none where the two do not stay independent.
  std::vector<std::optional<Sample>> by_data;
  std::vector<std::optional<Sample>> by_address;
  /// With as many addresses as there can be.
  Sample fullest;
};

/// Empty if no value is sound.
Task<std::optional<ImageWidths>> learn_image_widths(QueryPool& pool, const Format& format,
                                                    const Pattern& pattern, const Sample& base);

}  // namespace unkern::gcn::learn
