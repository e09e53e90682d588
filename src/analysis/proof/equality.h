// Shows two terms to be equal by showing that of their arguments, down to the leaves.
//
// Phis lead round in circles. A pair that has come up before is taken to be equal: that is an
// induction over the rounds of a loop, and it holds if no pair fails in the end.
#pragma once

#include "analysis/proof/events.h"

namespace unkern::proof {

/// That the old function's term and the new one's are equal in the lanes that both sides name.
struct Goal {
  Both<Value> values;
  Both<Lanes> lanes;
  std::uint32_t parent = kNowhere;
  std::uint32_t input = kNowhere;  // which of its parent's, in the new function; or else its guard
};

/// A goal that cannot be shown.
struct Failure {
  std::uint32_t goal;
  std::string reason;  // empty if the terms are just not the same
};

class Equality {
 public:
  Equality(const Subjects& subjects, const PairedGraph& graph, Trace& trace, const Colours& colours,
           Events& events, Budget& budget);

  /// These return whether it holds. If not, `failures` says why, and no more may be asked.
  bool show(Both<Value> values);
  /// For two effects that are partners: that they are one operation, on the same inputs.
  bool show_effects(Both<Value> effects);

  /// Whether the new load was shown to be one that the old function makes too.
  bool is_covered(std::uint32_t load) const { return is_covered_[load]; }

  /// Whether the first, which is undefined, has been taken to be the second.
  bool has_chosen(Both<Value> values) const {
    const auto choice = choices_.find(values[kOld]);
    return choice != choices_.end() && choice->second == values[kNew];
  }

  /// Those of the last question. The first is the question itself.
  std::vector<Goal> goals;
  std::vector<Failure> failures;

 private:
  struct Shown {
    Value old = 0;
    Both<Lanes> lanes;
    std::uint32_t next = kNowhere;  // in `also_shown_`
  };

  bool finish(std::uint32_t first);
  void add(Both<Value> values, Both<Lanes> lanes, std::uint32_t input = kNowhere);
  void fail(std::string reason = {}) { failures.push_back({current_, std::move(reason)}); }
  bool is_new(const Goal& goal);
  void examine(Goal goal);
  void compare_operations(Both<Value> values);
  void compare_loads(Both<Value> values);
  void compare_choices(const Goal& goal);
  void compare_selects(const Goal& goal);
  void compare_leaves(const Term& old, const Term& fresh, Both<Value> values);
  std::optional<std::span<const std::uint8_t>> find_order(Both<Value> values) const;
  bool are_one_place(Both<Index> places) const;
  Lanes worth_keeping(Side side, Value value, Lanes lanes);

  const Subjects& subjects_;
  const PairedGraph& graph_;
  Trace& trace_;
  const Values& values_;
  const Colours& colours_;
  Events& events_;
  Budget& budget_;
  std::uint32_t current_ = 0;
  std::vector<Shown> shown_;  // by the new term, the first that it was compared with
  std::vector<Shown> also_shown_;
  std::unordered_map<Value, Value> choices_;  // for what the old function leaves undefined
  std::vector<bool> is_covered_;
};

}  // namespace unkern::proof
