#include "analysis/proof/equality.h"

namespace unkern::proof {
namespace {

bool is_choice(const Term& term) {
  return term.kind == Term::Kind::kPhi || term.kind == Term::Kind::kReturned;
}

}  // namespace

Equality::Equality(const Subjects& subjects, const PairedGraph& graph, Trace& trace,
                   const Colours& colours, Events& events, Budget& budget)
    : subjects_(subjects),
      graph_(graph),
      trace_(trace),
      values_(trace.values),
      colours_(colours),
      events_(events),
      budget_(budget),
      shown_(trace.values.size()),
      is_covered_(trace.loads[kNew].size()) {}

bool Equality::show(Both<Value> values) {
  goals = {{{values_.resolve(values[kOld]), values_.resolve(values[kNew])}, trace_.everyone}};
  return finish(0);
}

bool Equality::show_effects(Both<Value> effects) {
  goals = {{effects}};
  current_ = 0;
  compare_operations(effects);
  return finish(1);
}

// It goes on after a failure, since the earliest slip may lie behind another goal.
bool Equality::finish(std::uint32_t first) {
  constexpr std::size_t kMostFailures = 256;
  for (current_ = first; current_ < goals.size() && failures.size() < kMostFailures; ++current_)
    examine(goals[current_]);
  return failures.empty();
}

void Equality::add(Both<Value> values, Both<Lanes> lanes, std::uint32_t input) {
  const Shown& shown = shown_[values[kNew]];
  if (values[kOld] == values[kNew] ||
      (shown.old == values[kOld] && shown.old != 0 && shown.lanes == Both<Lanes>{}))
    return;
  budget_.spend(1, 0);
  for (const Side side : kSides) {
    if (lanes[side].is_all()) lanes[side] = trace_.everyone[side];
  }
  goals.push_back({values, lanes, current_, input});
}

bool Equality::is_new(const Goal& goal) {
  const auto has_lanes = [&](Side side) {
    const Term& term = values_[goal.values[side]];
    return term.kind == Term::Kind::kSelect || is_choice(term);
  };
  const Shown own{goal.values[kOld],
                  has_lanes(kOld) || has_lanes(kNew) ? goal.lanes : Both<Lanes>{}};
  Shown& first = shown_[goal.values[kNew]];
  if (first.old == 0) {
    first = own;
    return true;
  }
  std::size_t steps = 0;
  for (const Shown* shown = &first;; shown = &also_shown_[shown->next]) {
    if (shown->old == own.old && (shown->lanes == own.lanes || shown->lanes == Both<Lanes>{} ||
                                  shown->lanes == trace_.everyone))
      return false;
    if (shown->next == kNowhere) break;
    ++steps;
  }
  budget_.spend(steps / 16, 0);
  also_shown_.push_back({own.old, own.lanes, first.next});
  first.next = also_shown_.size() - 1;
  return true;
}

void Equality::examine(Goal goal) {
  for (const Side side : kSides) {
    if (!goal.lanes[side].is_all())
      goal.values[side] = trace_.masks.narrow(goal.values[side], goal.lanes[side], true);
  }
  goals[current_].values = goal.values;
  if (goal.values[kOld] == goal.values[kNew] || !is_new(goal)) return;
  const Term& old = values_[goal.values[kOld]];
  const Term& fresh = values_[goal.values[kNew]];
  if (old.kind == Term::Kind::kSelect && fresh.kind == Term::Kind::kSelect)
    return compare_selects(goal);
  if ((is_choice(old) && old.birth >= fresh.birth) ||
      (is_choice(fresh) && fresh.birth >= old.birth))
    return compare_choices(goal);
  if (old.kind == Term::Kind::kSelect || fresh.kind == Term::Kind::kSelect)
    return compare_selects(goal);
  if (old.kind == Term::Kind::kPart && fresh.kind == Term::Kind::kPart &&
      old.number == fresh.number)
    return add(
        {values_.arguments_of(goal.values[kOld])[0], values_.arguments_of(goal.values[kNew])[0]},
        {});
  if (old.kind != Term::Kind::kOperation || fresh.kind != Term::Kind::kOperation)
    return compare_leaves(old, fresh, goal.values);

  if (old.operation->is_effect() || fresh.operation->is_effect()) {
    // A branch that decides is compared here too, and is no event.
    if (old.event == kNowhere && fresh.event == kNowhere) return compare_operations(goal.values);
    const bool are_partners = old.operation->is_effect() && fresh.operation->is_effect() &&
                              old.event != kNowhere &&
                              events_.partner_of(kOld, old.event) == fresh.event;
    return are_partners ? void() : fail();
  }
  const std::size_t had = failures.size();
  compare_operations(goal.values);
  if (failures.size() == had && old.event != kNowhere) compare_loads(goal.values);
}

// For the first inputs of the new operation, which of the old one's they are. None if it is
// another.
std::optional<std::span<const std::uint8_t>> Equality::find_order(Both<Value> values) const {
  const Operation& old = *values_[values[kOld]].operation;
  const std::uint32_t name = values_[values[kNew]].operation->name;
  const auto from = values_.arguments_of(values[kOld]);
  const auto to = values_.arguments_of(values[kNew]);
  std::optional<std::span<const std::uint8_t>> best;
  if (from.size() != to.size()) return best;
  if (old.name == name) best.emplace();
  if (old.variants.empty()) return best;
  const auto count_alike = [&](std::span<const std::uint8_t> order) {
    int count = 0;
    for (std::size_t i = 0; i < to.size(); ++i)
      count += colours_[from[i < order.size() ? order[i] : i]] == colours_[to[i]];
    return count;
  };
  int most = best ? count_alike({}) : -1;
  for (const Operation::Variant& variant : old.variants) {
    if (variant.name != name || std::cmp_equal(most, to.size())) continue;
    const int count = count_alike(variant.order);
    if (count > most) best = variant.order;
    most = std::max(most, count);
  }
  return best;
}

void Equality::compare_operations(Both<Value> values) {
  const Term& old = values_[values[kOld]];
  const Term& fresh = values_[values[kNew]];
  const auto order = find_order(values);
  if (!order) return fail();
  if (old.event != kNowhere || old.operation->is_across_lanes) {
    add({old.lanes.first, fresh.lanes.first}, {});
    add({old.lanes.second, fresh.lanes.second}, {});
  }
  const Both<Lanes> lanes =
      old.operation->is_across_lanes ? Both<Lanes>{} : Both<Lanes>{old.lanes, fresh.lanes};
  const auto from = values_.arguments_of(values[kOld]);
  const auto to = values_.arguments_of(values[kNew]);
  for (std::uint32_t i = 0; i < to.size(); ++i)
    add({from[i < order->size() ? (*order)[i] : i], to[i]}, lanes, i);
}

void Equality::compare_loads(Both<Value> values) {
  const Event& old = trace_.loads[kOld][values_[values[kOld]].event];
  const std::uint32_t number = values_[values[kNew]].event;
  const Event& fresh = trace_.loads[kNew][number];
  if (std::string obstacle = events_.find_obstacle(old, fresh); !obstacle.empty())
    return fail(std::move(obstacle));
  is_covered_[number] = is_covered_[number] || events_.covers(old, fresh);
}

// A phi also equals a term that arose before it, if all its arguments do.
void Equality::compare_choices(const Goal& goal) {
  const Term& old = values_[goal.values[kOld]];
  const Term& fresh = values_[goal.values[kNew]];
  const bool are_twins = old.kind == fresh.kind && old.number == fresh.number;
  const Side own = old.birth >= fresh.birth && is_choice(old) ? kOld : kNew;
  const Term& choice = own == kOld ? old : fresh;
  const Term& other = own == kOld ? fresh : old;
  // A callee's terms and its caller's have only constants in common.
  const bool crosses_call = choice.kind == Term::Kind::kReturned || choice.is_passed_to_routine();
  if (!are_twins && (other.birth >= choice.birth || (crosses_call && other.birth != 0)))
    return fail();
  for (std::uint32_t i = 0; i < choice.count; ++i) {
    Goal part = goal;
    for (const Side side : kSides) {
      if (are_twins || side == own) part.values[side] = values_.arguments_of(goal.values[side])[i];
      const Lanes lanes =
          crosses_call ? Lanes() : trace_.masks.before(goal.lanes[side], choice.number, i);
      part.lanes[side] = worth_keeping(side, part.values[side], lanes);
    }
    add(part.values, part.lanes);
  }
}

// A long chain of guarded writes would otherwise be gone through once for each guard.
Lanes Equality::worth_keeping(Side side, Value value, Lanes lanes) {
  constexpr int kReach = 8;
  if (lanes.is_all() || lanes == trace_.everyone[side]) return {};
  for (int i = 0; i < kReach; ++i) {
    if (values_[value].kind != Term::Kind::kSelect)
      return values_[value].kind == Term::Kind::kPhi ? lanes : Lanes();
    if (trace_.masks.narrow(value, lanes, true) != value) return lanes;
    value = values_.arguments_of(value)[1];
  }
  return {};
}

// A select also equals a term that both its arguments equal.
void Equality::compare_selects(const Goal& goal) {
  Both<Value> written = goal.values;
  Both<Value> kept = goal.values;
  Both<Lanes> guards = goal.lanes;
  Both<Lanes> rest;
  int selects = 0;
  for (const Side side : kSides) {
    if (values_[goal.values[side]].kind == Term::Kind::kSelect) {
      ++selects;
      written[side] = values_.arguments_of(goal.values[side])[0];
      kept[side] = values_.arguments_of(goal.values[side])[1];
      guards[side] = values_[goal.values[side]].lanes;
    }
    rest[side] = worth_keeping(side, kept[side], goal.lanes[side]);
  }
  if (selects == 2) {
    add({guards[kOld].first, guards[kNew].first}, goal.lanes);
    add({guards[kOld].second, guards[kNew].second}, goal.lanes);
  }
  add(written, guards);
  add(kept, rest);
}

// What the old function leaves undefined may be anything, but it is one thing throughout.
void Equality::compare_leaves(const Term& old, const Term& fresh, Both<Value> values) {
  using enum ir::Input::Kind;
  if (old.kind == Term::Kind::kUndefined) {
    const bool fits = fresh.is_number() || (fresh.kind == Term::Kind::kUndefined &&
                                            (fresh.is_per_warp || !old.is_per_warp));
    if (fits && choices_.try_emplace(values[kOld], values[kNew]).first->second == values[kNew])
      return;
  } else if (old.constant == kCodeAddress && fresh.constant == kCodeAddress) {
    if (are_one_place({old.number, fresh.number})) return;
  } else if (old.constant == kMeetingPlace && fresh.constant == kMeetingPlace) {
    const auto place = [&](Side side, Index index) {
      const auto found = trace_.meeting_places[side].find(index);
      return found != trace_.meeting_places[side].end() ? std::optional(found->second)
                                                        : std::nullopt;
    };
    if (place(kOld, old.number) == place(kNew, fresh.number)) return;
  }
  fail();
}

// A function that is not in sight returns to the instruction behind its call.
bool Equality::are_one_place(Both<Index> places) const {
  if (graph_.destinations.contains({places[kOld], places[kNew]})) return true;
  for (const Side side : kSides) {
    const Subject& subject = subjects_[side];
    Index& at = places[side];
    at = std::min<Index>(at, subject.function.instructions.size());
    while (at != 0 && subject.operation(at - 1).kind == Operation::Kind::kNothing &&
           subject.function.instructions[at - 1].flow == ir::Flow::kNext)
      --at;
    if (at == 0 || !subject.function.instructions[--at].is_call_into_the_unknown()) return false;
  }
  const std::vector<Event>& effects = trace_.effects[kOld];
  budget_.spend(effects.size() / 64, places[kNew]);
  for (std::uint32_t i = 0; i < effects.size(); ++i) {
    if (effects[i].index == places[kOld])
      return trace_.effects[kNew][events_.partner_of(kOld, i)].index == places[kNew];
  }
  return false;
}

}  // namespace unkern::proof
