// Which sets of lanes lie within which. AMD's code narrows `exec` for a branch and widens it again,
// and a register that was written under a wider mask holds nothing older in a narrower one.
#pragma once

#include <memory_resource>

#include "analysis/proof/values.h"

namespace unkern::proof {

class Masks {
 public:
  explicit Masks(const Values& values) : values_(values) {}

  /// False also where it cannot tell. It looks through phis only if they are `complete`.
  bool is_within(Lanes inner, Lanes outer, bool complete);
  /// One of the two if the union is that; 0 if not.
  Value union_of(Value a, Value b);

  /// What `value` is in those lanes, without the writes that they hide or have no part in.
  Value narrow(Value value, Lanes lanes, bool complete);
  /// Lanes that contain these and mean something where control comes to `node` by its way `in`.
  /// All lanes if there are none.
  Lanes before(Lanes lanes, NodeIndex node, std::size_t in) const;

 private:
  bool contains(Value outer, Value inner, bool complete);
  bool search(Value outer, Value inner, bool complete);

  const Values& values_;
  // None is forgotten, or one function's terms might be narrowed and the other's not.
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<std::uint64_t, bool> known_{&arena_};
  std::vector<Value> assumed_;  // the phis that the search has come through
  int steps_left_ = 0;
};

/// Whether the two are guards by one predicate, in opposite senses.
bool are_opposite(const Values& values, Lanes a, Lanes b);

}  // namespace unkern::proof
