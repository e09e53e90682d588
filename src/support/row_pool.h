#pragma once

#include <string>
#include <unordered_map>

#include "support/bytes.h"

namespace unkern {

/// An array in which each distinct row of items is stored once. A `Range` is a first and a count.
template <typename T, typename Range>
class RowPool {
  static_assert(std::has_unique_object_representations_v<T>,
                "padding would make equal rows differ");

 public:
  Range add(std::span<const T> row) {
    if (row.empty()) return {};
    const auto [place, is_new] =
        places_.try_emplace(std::string(as_text(bytes_of_all(row))), items.size());
    if (is_new) items.insert(items.end(), row.begin(), row.end());
    return {place->second, static_cast<std::uint32_t>(row.size())};
  }
  std::uint32_t add_one(const T& item) { return add({&item, 1}).first; }
  std::span<const T> operator[](Range range) const {
    return std::span(items).subspan(range.first, range.count);
  }

  std::vector<T> items;

 private:
  std::unordered_map<std::string, std::uint32_t> places_;
};

}  // namespace unkern
