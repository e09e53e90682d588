#include "analysis/proof/events.h"

#include "analysis/revision.h"
#include "support/text.h"

namespace unkern::proof {

Events::Events(const Subjects& subjects, const PairedGraph& graph, const Trace& trace,
               const analysis::Ordering& ordering, const Colours& colours, Budget& budget)
    : subjects_(subjects),
      graph_(graph),
      trace_(trace),
      ordering_(ordering),
      colours_(colours),
      budget_(budget),
      overlaps_(subjects, trace),
      reaches_(graph.edges.size()),
      visits_(graph.nodes.size()) {
  for (const Side side : kSides) partners_[side].assign(trace.effects[side].size(), kNowhere);
}

std::span<const Event> Events::effects_on(EdgeIndex edge, Side side) const {
  const Trace::Range range = trace_.paths[side][edge].effects;
  return std::span(trace_.effects[side]).subspan(range.first, range.size());
}

void Events::link(std::uint32_t old, std::uint32_t fresh) {
  partners_[kOld][old] = fresh;
  partners_[kNew][fresh] = old;
  const Event& event = trace_.effects[kOld][old];
  const std::uint32_t other = trace_.effects[kNew][fresh].position;
  std::uint32_t& reach = reaches_[event.edge];
  reach = std::max(reach, std::max(event.position, other) - std::min(event.position, other));
}

// Those of one key are paired in their order.
template <typename Key>
void Events::pair_by(EdgeIndex edge, const Key& key) {
  std::multimap<std::uint64_t, std::uint32_t> free;
  for (const Side side : {kNew, kOld}) {
    const auto [first, end] = trace_.paths[side][edge].effects;
    for (std::uint32_t i = first; i < end; ++i) {
      const Event& event = trace_.effects[side][i];
      if (event.term == 0 || partners_[side][i] != kNowhere) continue;
      const std::uint64_t own = key(side, event);
      if (side == kNew) {
        free.emplace(own, i);
      } else if (const auto found = free.lower_bound(own);
                 found != free.end() && found->first == own) {
        link(i, free.extract(found).mapped());
      }
    }
  }
}

void Events::pair(EdgeIndex edge) {
  const auto old = effects_on(edge, kOld);
  const auto fresh = effects_on(edge, kNew);
  const auto look_alike = [&](const Event& a, const Event& b) {
    return a.term != 0 ? colours_[a.term] == colours_[b.term]
                       : b.term == 0 && a.counter == b.counter && a.limit >= b.limit &&
                             a.issued[a.counter] == b.issued[a.counter];
  };
  const Trace::Path& old_path = trace_.paths[kOld][edge];
  const Trace::Path& new_path = trace_.paths[kNew][edge];
  if (std::ranges::equal(old, fresh, look_alike)) {
    for (std::uint32_t i = 0; i < old.size(); ++i)
      link(old_path.effects.first + i, new_path.effects.first + i);
  } else {
    pair_by(edge, [&](Side /*side*/, const Event& event) { return colours_[event.term]; });
    pair_by(edge, [&](Side side, const Event& event) {
      return subjects_[side].operation(event.index).name;
    });
    pair_by(edge, [&](Side side, const Event& event) {
      return std::hash<std::string_view>()(
          subjects_[side].function.instructions[event.index].opcode->mnemonic);
    });
    pair_waits(edge);
    check_all_are_paired(edge);
    check_order(edge);
  }
  if (ordering_.counted() == 0) return;
  for (std::uint32_t i = 0; i < old.size(); ++i) {
    const Event& partner = trace_.effects[kNew][partners_[kOld][old_path.effects.first + i]];
    const auto counted = ir::resources::counters(ordering_.counted());
    const std::uint8_t own =
        (old[i].claim.writes & counted) >> std::countr_zero(ir::resources::counters(1));
    Event::Counts others = partner.issued;
    for (unsigned counter = 0; counter < ir::kCounters; ++counter) {
      if ((own >> counter & 1) == 0) others[counter] = old[i].issued[counter];
    }
    check_counts(old[i].issued, others, partner.index);
  }
  const Node& end = graph_.nodes[graph_.edges[edge].to];
  if (end.kind != Node::Kind::kEnd) check_counts(old_path.issued, new_path.issued, end.at[kNew]);
}

void Events::check_counts(const Event::Counts& old, const Event::Counts& fresh, Index at) const {
  for (unsigned rest = ordering_.counted(); rest != 0; rest &= rest - 1) {
    const unsigned counter = std::countr_zero(rest);
    if (old[counter] == fresh[counter]) continue;
    throw Difference{
        at, concat("another number of accesses comes before ", subjects_[kNew].name(at),
                   ", and a wait for ", subjects_[kNew].function.machine->counters[counter],
                   " counts them")};
  }
}

// The best for an old wait is the first that is as strict, and comes after all that it waits for.
void Events::pair_waits(EdgeIndex edge) {
  const auto [first, end] = trace_.paths[kNew][edge].effects;
  std::array<std::uint32_t, ir::kCounters> starts{};
  starts.fill(first);
  std::uint32_t behind_ordered = first;
  for (const Event& old : effects_on(edge, kOld)) {
    const std::uint32_t own = &old - trace_.effects[kOld].data();
    if (old.term != 0) {
      if ((old.claim.writes & ir::resources::kOrder) != 0 && partners_[kOld][own] != kNowhere)
        behind_ordered = partners_[kOld][own] + 1;
      continue;
    }
    std::uint32_t best = kNowhere;
    for (std::uint32_t i = std::max(starts[old.counter], behind_ordered); i < end; ++i) {
      budget_.spend(1, 0);
      const Event& fresh = trace_.effects[kNew][i];
      if ((fresh.claim.writes & ir::resources::kOrder) != 0) break;
      if (fresh.term != 0 || fresh.counter != old.counter || fresh.limit > old.limit) continue;
      best = i;
      if (fresh.issued[old.counter] >= old.issued[old.counter]) break;
    }
    if (best == kNowhere) continue;
    link(own, best);
    starts[old.counter] = best + 1;
  }
}

Index Events::new_place_of(Index old) const {
  const analysis::Revision revision(subjects_[kOld].function, subjects_[kNew].function);
  const auto kept = revision.old_indices();
  const auto next =
      std::ranges::find_if(kept, [&](Index one) { return one != kNowhere && one > old; });
  return std::min<Index>(next - kept.begin(), kept.size() - 1);
}

void Events::check_all_are_paired(EdgeIndex edge) const {
  const auto& [old, fresh] = subjects_;
  const auto first_alone = [&](Side side) -> const Event* {
    for (const Event& event : effects_on(edge, side)) {
      if (partners_[side][&event - trace_.effects[side].data()] == kNowhere &&
          (event.term != 0 || side == kOld))
        return &event;
    }
    return nullptr;
  };
  const Event* lost = first_alone(kOld);
  if (const Event* added = first_alone(kNew)) {
    throw Difference{added->index,
                     concat(fresh.name(added->index),
                            lost != nullptr && lost->term != 0
                                ? " stands in the place of " + old.name_as_original(lost->index)
                                : " has an effect that the original does not have there")};
  }
  if (lost == nullptr) return;
  const Index place = new_place_of(lost->index);
  throw Difference{place,
                   concat(old.name_as_original(lost->index), " is missing",
                          lost->term == 0 ? " or weaker" : "", " before ", fresh.place(place),
                          lost->term == 0 ? ", and memory is ordered by it" : "")};
}

// An insertion sort meets just the pairs that have changed places.
void Events::check_order(EdgeIndex edge) {
  // A wait may come earlier, as long as it stays behind what it waits for.
  const auto is_awaited = [](const Event& event, const Event& wait) {
    return event.term != 0 && ((event.claim.reads | event.claim.writes) &
                               ir::resources::counters(1U << wait.counter)) != 0;
  };
  const auto [first, end] = trace_.paths[kNew][edge].effects;
  std::vector<std::uint32_t> sorted;
  for (std::uint32_t i = first; i < end; ++i) {
    const std::uint32_t own = partners_[kNew][i];
    if (own == kNowhere) continue;
    auto place = sorted.end();
    for (; place != sorted.begin() && place[-1] > own; --place) {
      budget_.spend(1, trace_.effects[kNew][i].index);
      const Event& passed = trace_.effects[kOld][own];
      const Event& passing = trace_.effects[kOld][place[-1]];
      if (passing.term == 0 ? !is_awaited(passed, passing)
                            : !overlaps_.conflict(kOld, passed, passing))
        continue;
      const bool are_plain =
          ((passed.claim.writes | passing.claim.writes) & ~ir::resources::kMemory) == 0;
      const Index early = trace_.effects[kNew][partners_[kOld][place[-1]]].index;
      throw Difference{
          early, concat(subjects_[kNew].name(early), " now comes before ",
                        subjects_[kNew].name(trace_.effects[kNew][i].index),
                        are_plain ? ", which may write the same bytes, if only in another thread"
                                  : ", and their order may matter")};
    }
    sorted.insert(place, own);
  }
}

// Only the old function says what a wait is for.
template <typename Test>
const Event* Events::find_conflict(Side side, const Event& load, std::span<const Event> effects,
                                   const Test& is_passed) {
  budget_.spend(1 + effects.size() / 4, side == kNew ? load.index : 0);
  for (const Event& effect : effects) {
    const std::uint32_t partner = partners_[side][&effect - trace_.effects[side].data()];
    if (partner == kNowhere || !is_passed(effect)) continue;
    if (overlaps_.conflict(
            side, load, effect.term == 0 && side == kNew ? trace_.effects[kOld][partner] : effect))
      return &effect;
  }
  return nullptr;
}

// Threads that take another way at a branch may run first, until they must wait for the rest.
const Event* Events::find_beside(Side side, const Event& early, const Event& late,
                                 std::span<const NodeIndex> passed) {
  if (!subjects_[side].semantics.threads_part || early.claim.reads == ir::resources::kLocal)
    return nullptr;
  std::vector<std::pair<EdgeIndex, NodeIndex>> open;  // with the branch that it has parted at
  for (const NodeIndex index : passed) {
    const Node& node = graph_.nodes[index];
    if (node.end_out - node.first_out < 2 ||
        (node.kind == Node::Kind::kBranch &&
         overlaps_.is_uniform(trace_.values.resolve(trace_.conditions[index][side]))))
      continue;
    for (EdgeIndex out = node.first_out; out < node.end_out; ++out) {
      if (out != late.edge) open.emplace_back(out, index);
    }
  }
  std::ranges::sort(open, std::greater(), &std::pair<EdgeIndex, NodeIndex>::second);
  for (++search_; !open.empty();) {
    const auto [edge, branch] = open.back();
    open.pop_back();
    const auto is_older = [&, at = branch](Value value) {
      const Term& term = trace_.values[value];
      return term.kind == Term::Kind::kPlace || term.birth <= birth_at(at) ||
             (term.operation != nullptr && term.operation->converges);
    };
    const auto holds_them = [&](const Event& effect) {
      return trace_.values[effect.term].operation->converges &&
             trace_.values[effect.term].lanes.is_all() &&
             std::ranges::all_of(trace_.values.arguments_of(effect.term), is_older);
    };
    const auto effects = effects_on(edge, side);
    const auto end = std::ranges::find_if(effects, holds_them);
    const auto stores = [&](const Event& effect) {
      return !trace_.values[effect.term].operation->converges;
    };
    if (const Event* found = find_conflict(side, early, {effects.begin(), end}, stores))
      return found;
    const NodeIndex to = graph_.edges[edge].to;
    if (end != effects.end() || std::exchange(visits_[to], search_) == search_) continue;
    for (EdgeIndex out = graph_.nodes[to].first_out; out < graph_.nodes[to].end_out; ++out)
      open.emplace_back(out, branch);
  }
  return nullptr;
}

// The effects are those of the side whose load is on the earlier edge, since its address is known
// all the way. Returns one that the load may not pass.
const Event* Events::find_between(Side side, const Event& early, const Event& late,
                                  bool& passes_loop) {
  const auto is_before_late = [&](const Event& effect) {
    const std::uint32_t partner = partners_[side][&effect - trace_.effects[side].data()];
    return trace_.effects[1 - side][partner].position < late.position;
  };
  const auto find = [&](std::span<const Event> effects, const auto& is_passed) {
    return find_conflict(side, early, effects, is_passed);
  };
  const auto own = effects_on(early.edge, side);
  if (early.edge == late.edge) {
    const std::uint32_t reach = reaches_[early.edge];
    const auto [least, most] = std::minmax(early.position, late.position);
    const std::size_t end = std::min<std::size_t>(most + reach, own.size());
    const std::size_t first = std::min<std::size_t>(least - std::min(least, reach), end);
    return find(own.subspan(first, end - first), [&](const Event& effect) {
      return (effect.position < early.position) != is_before_late(effect);
    });
  }

  const auto all = [](const Event& /*effect*/) { return true; };
  if (const Event* found = find(own.subspan(early.position), all)) return found;
  if (const Event* found = find(effects_on(late.edge, side), is_before_late)) return found;
  std::vector<NodeIndex> open = {graph_.edges[late.edge].from};
  std::vector<NodeIndex> passed;
  for (++search_; !open.empty();) {
    const NodeIndex node = open.back();
    open.pop_back();
    if (std::exchange(visits_[node], search_) == search_) continue;
    passed.push_back(node);
    // Then the early one does not lie on all paths to the late one.
    if (graph_.nodes[node].in.empty()) return &early;
    for (const EdgeIndex in : graph_.nodes[node].in) {
      if (in == early.edge) continue;
      passes_loop |= graph_.edges[in].leads_back();
      if (const Event* found = find(effects_on(in, side), all)) return found;
      open.push_back(graph_.edges[in].from);
    }
  }
  return find_beside(side, early, late, passed);
}

std::string Events::find_lost_wait(const Event& old, const Event& fresh) const {
  if ((subjects_[kNew].statement(fresh.index).unfinished &
       ~subjects_[kOld].statement(old.index).unfinished) == 0)
    return "";
  return concat("at ", subjects_[kNew].name(fresh.index),
                ", a wait is missing that orders memory in the original");
}

std::string Events::find_obstacle(const Event& old, const Event& fresh) {
  if (std::string lapse = find_lost_wait(old, fresh); !lapse.empty()) return lapse;
  if (old.edge == fresh.edge && old.position == fresh.position && reaches_[old.edge] == 0)
    return "";
  if ((old.claim.reads | fresh.claim.reads) == 0) return "";
  const Edge& old_edge = graph_.edges[old.edge];
  const Edge& new_edge = graph_.edges[fresh.edge];
  const Side side = new_edge.from < old_edge.from ? kNew : kOld;
  bool passes_loop = graph_.loop_of(old_edge) != graph_.loop_of(new_edge);
  const Event& early = side == kOld ? old : fresh;
  const Event* obstacle = find_between(side, early, side == kOld ? fresh : old, passes_loop);
  const Subject& subject = subjects_[kNew];
  if (obstacle == &early) return concat(subject.name(fresh.index), " lies on another path");
  if (obstacle == nullptr) {
    return passes_loop && subject.operation(fresh.index).may_poll
               ? concat(subject.name(fresh.index),
                        " has passed a loop, which may wait for another thread's store")
               : "";
  }
  const std::uint32_t number = obstacle - trace_.effects[side].data();
  const Event& passed = side == kNew ? *obstacle : trace_.effects[kNew][partners_[kOld][number]];
  const bool is_early = old.edge == fresh.edge ? fresh.position <= passed.position : side == kNew;
  const bool is_store = (passed.claim.writes & ir::resources::kOrder) == 0 && passed.term != 0;
  return concat(subject.name(fresh.index), " now comes ", is_early ? "before " : "after ",
                subject.name(passed.index),
                is_store ? ", which may write the same bytes, if only in another thread" : "");
}

bool Events::covers(const Event& old, const Event& fresh) {
  if (old.edge == fresh.edge) return true;
  const bool is_later = graph_.edges[old.edge].from > graph_.edges[fresh.edge].from;
  std::vector<NodeIndex> open = {is_later ? graph_.edges[fresh.edge].to
                                          : graph_.edges[fresh.edge].from};
  if (is_later && graph_.edges[fresh.edge].leads_back()) return false;
  // All paths on from the new load must come to the old one, or all paths back from it.
  for (++search_; !open.empty();) {
    const Node& node = graph_.nodes[open.back()];
    const bool is_new = std::exchange(visits_[open.back()], search_) != search_;
    open.pop_back();
    if (!is_new) continue;
    budget_.spend(1, fresh.index);
    if (is_later ? node.first_out == node.end_out || node.kind == Node::Kind::kCall
                 : node.in.empty())
      return false;
    for (EdgeIndex out = node.first_out; is_later && out < node.end_out; ++out) {
      if (out != old.edge && graph_.edges[out].leads_back()) return false;
      if (out != old.edge) open.push_back(graph_.edges[out].to);
    }
    for (const EdgeIndex in : node.in) {
      if (!is_later && in != old.edge) open.push_back(graph_.edges[in].from);
    }
  }
  return true;
}

}  // namespace unkern::proof
