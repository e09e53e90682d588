#include "analysis/proof/masks.h"

namespace unkern::proof {
namespace {

std::uint64_t key_of(Value outer, Value inner, bool complete) {
  return std::uint64_t{outer} << 33 | inner << 1 | (complete ? 1 : 0);
}

bool is_sense(const Values& values, Value value) {
  return values[value].constant == ir::Input::Kind::kSymbol &&
         values[value].number >= ir::kIfFalse.value();
}

}  // namespace

bool are_opposite(const Values& values, Lanes a, Lanes b) {
  return a.first == b.first && a.second != b.second && is_sense(values, a.second) &&
         is_sense(values, b.second);
}

bool Masks::is_within(Lanes inner, Lanes outer, bool complete) {
  if (inner == outer || outer.is_all()) return true;
  if (is_sense(values_, outer.second)) return false;
  return contains(outer.first, inner.first, complete) &&
         contains(outer.second, inner.second, complete);
}

bool Masks::contains(Value outer, Value inner, bool complete) {
  constexpr int kMostSteps = 128;
  if (inner <= outer) return search(outer, inner, complete);
  const std::uint64_t key = key_of(outer, inner, complete);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  steps_left_ = kMostSteps;
  return known_[key] = search(outer, inner, complete);
}

bool Masks::search(Value outer, Value inner, bool complete) {
  const Term& term = values_[inner];
  if (outer == inner || (term.is_number() && term.number == 0) ||
      (values_[outer].is_number() && values_[outer].number == ~0U))
    return true;
  // A mask is made from those that contain it, so it comes after them.
  if (inner < outer || --steps_left_ < 0) return false;
  const std::uint64_t key = key_of(outer, inner, complete);
  const auto found = known_.find(key);
  if (found != known_.end()) return found->second;

  const auto is_within = [&](Value part) { return search(outer, part, complete); };
  const auto [rule, a, b] = values_.as_mask(inner);
  // The older of two masks is usually `exec`, and the other a condition.
  if (rule == Rule::kWithinBoth)
    return is_within(std::min(a, b)) || (a != b && is_within(std::max(a, b)));
  if (rule == Rule::kWithout) return is_within(a);
  if (rule == Rule::kUnion || rule == Rule::kEitherAlone) return is_within(a) && is_within(b);
  // A phi holds in each round of its loop what it may be taken to hold in the round before.
  if (term.kind != Term::Kind::kPhi || !complete || values_[outer].birth >= term.birth ||
      term.is_passed_to_routine())
    return false;
  if (std::ranges::count(assumed_, inner) != 0) return true;
  assumed_.push_back(inner);
  const bool are_all_within = std::ranges::all_of(values_.arguments_of(inner), is_within);
  assumed_.pop_back();
  // What rests on an assumption may yet fall.
  if (are_all_within ? assumed_.empty() : steps_left_ >= 0) known_[key] = are_all_within;
  return are_all_within;
}

Value Masks::union_of(Value a, Value b) {
  // What one has taken out of the other, the union puts back.
  for (int turn = 0; turn < 4; ++turn, std::swap(a, b)) {
    const Values::Mask mask = values_.as_mask(a);
    if ((mask.rule == Rule::kWithout || mask.rule == Rule::kEitherAlone) && mask.b == b)
      a = mask.a;
    else if (mask.rule == Rule::kEitherAlone && mask.a == b)
      a = mask.b;
  }
  return contains(b, a, false) ? b : contains(a, b, false) ? a : 0;
}

Value Masks::narrow(Value value, Lanes lanes, bool complete) {
  while (values_[value].kind == Term::Kind::kSelect) {
    const Lanes guard = values_[value].lanes;
    const bool is_hidden = are_opposite(values_, lanes, guard);
    if (!is_hidden && !is_within(lanes, guard, complete)) break;
    value = values_.arguments_of(value)[is_hidden ? 1 : 0];
  }
  return value;
}

Lanes Masks::before(Lanes lanes, NodeIndex node, std::size_t in) const {
  constexpr int kMostSteps = 8;
  const auto widen = [&](Value value) -> std::optional<Value> {
    for (int step = 0; step < kMostSteps; ++step) {
      const Term& term = values_[value];
      if (term.birth < birth_at(node)) return value;
      if (term.kind == Term::Kind::kPhi && term.number == node)
        return values_.arguments_of(value)[in];
      const auto [rule, a, b] = values_.as_mask(value);
      if (rule != Rule::kWithinBoth && rule != Rule::kWithout) break;
      value = rule == Rule::kWithout ? a : std::min(a, b);
    }
    return {};
  };
  const auto first = widen(lanes.first);
  const auto second = widen(lanes.second);
  return first && second ? Lanes{*first, *second} : Lanes{};
}

}  // namespace unkern::proof
