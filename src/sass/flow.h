// Which instructions may run just before which. It errs toward too many.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "sass/anatomy.h"
#include "sass/code.h"

namespace unkern::sass {

class Flow {
 public:
  /// `labelled` are the sorted addresses that have a label: where a jump table or a return can
  /// lead.
  Flow(const isa::Table& table, Roles& roles, const Code& code,
       std::span<const std::uint64_t> labelled);

  template <typename Visitor>
  void for_each_before(std::size_t index, Visitor visit) const {
    if (index != 0) visit(index - 1);
    if (ways_in_[index] == 0) return;
    for (auto [edge, last] = branches_.equal_range(index); edge != last; ++edge)
      visit(edge->second);
    for (const std::size_t jump : table_jumps_) visit(jump);
    if ((ways_in_[index] & kByReturn) != 0) std::ranges::for_each(returns_, visit);
  }

 private:
  enum WayIn : std::uint8_t { kByJump = 1, kByReturn = 2 };

  std::vector<std::uint8_t> ways_in_;                 // of each instruction, and of the end
  std::multimap<std::size_t, std::size_t> branches_;  // by their targets
  std::vector<std::size_t> table_jumps_;
  std::vector<std::size_t> returns_;
};

}  // namespace unkern::sass
