// Writes down a form whose groups have been enumerated.
#pragma once

#include "tools/learn/nvidia/alignment.h"

namespace unkern::learn {

/// Bits and fields that act together, and the text of each of their combinations.
struct Group {
  Word selectors = 0;
  /// The cells of a row are all the cells of its aligned text. A row's mask includes the fields
  /// that hold one of their special values.
  std::vector<isa::RowSpec> rows;
  /// The cells that some row changes. No other group does.
  std::vector<bool> owns;
};

isa::FormSpec build_form(const Region& region, const Survey& survey, std::span<const Group> groups);

}  // namespace unkern::learn
