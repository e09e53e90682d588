#include "analysis/proof/trace.h"

#include "analysis/proof/stepper.h"

namespace unkern::proof {
namespace {

using ir::Input;

/// Takes the states through the graph: into joins and loops, into routines and back.
class Tracer {
 public:
  Tracer(const Subjects& subjects, const PairedGraph& graph, const analysis::Ordering& ordering,
         Slots slots, Budget& budget, Trace& trace)
      : subjects_(subjects),
        graph_(graph),
        budget_(budget),
        trace_(trace),
        values_(trace.values),
        layout_(subjects, slots, trace),
        steppers_{Stepper(subjects, kOld, ordering, layout_, trace),
                  Stepper(subjects, kNew, ordering, layout_, trace)},
        summaries_(graph.routines.size()),
        arrivals_(graph.edges.size()),
        changed_(graph.nodes.size()) {}

  void run() {
    for (std::uint32_t routine = 0; routine < graph_.routines.size(); ++routine) visit(routine);
    for (const Summary& summary : summaries_) complete(summary);
    values_.drop_idle_phis();
    for (const Side side : kSides) find_everyone(side);
  }

 private:
  using States = Both<State>;
  using Changes = std::vector<std::uint8_t>;  // for each location, whether a loop may change it

  struct Summary {
    enum class Stage : std::uint8_t { kUnseen, kOpen, kDone };

    Stage stage = Stage::kUnseen;
    States entry;
    std::vector<States> calls;
    std::vector<States> returns;
    /// For each location, the one whose value at the entry it always returns with.
    Both<std::vector<Location>> sources;
    Both<std::vector<std::pair<Value, Location>>> results;  // those that are yet to get arguments
  };

  State start_of_function(Side side) {
    const Subject& subject = subjects_[side];
    State state(layout_.size);
    for (Location i = 0; i < layout_.size; ++i) {
      const bool is_register = i < layout_.first_slot;
      const ir::Register id = is_register ? trace_.registers[i] : 0;
      state[i] = is_register && subject.semantics.arguments.contains(id)
                     ? values_.constant(Input::of(id))
                     : values_.add({.kind = Term::Kind::kUndefined, .side = side, .number = i});
      if (is_register && subject.semantics.per_warp.contains(id)) values_.set_per_warp(state[i]);
    }
    return state;
  }

  Value add_phi(Side side, NodeIndex node, std::span<const Value> arguments = {},
                Index routine = kNowhere) {
    return values_.add({.kind = Term::Kind::kPhi,
                        .side = side,
                        .birth = birth_at(node),
                        .number = node,
                        .index = routine},
                       arguments);
  }

  // A caller that is not in sight passes the same in each register to both.
  States enter(std::uint32_t index) {
    const Routine& routine = graph_.routines[index];
    if (index == 0) return {start_of_function(kOld), start_of_function(kNew)};
    Summary& summary = summaries_[index];
    for (const Side side : kSides) {
      for (Location i = 0; i < layout_.size; ++i)
        summary.entry[side].push_back(add_phi(side, routine.entry, {}, routine.start[side]));
    }
    if (routine.has_unknown_callers) {
      State passed;
      for (Location i = 0; i < layout_.size; ++i)
        passed.push_back(
            values_.add({.kind = Term::Kind::kPlace, .birth = birth_at(routine.entry)}));
      summary.calls.push_back({passed, passed});
    }
    return summary.entry;
  }

  // Callees come first, so that a call changes only what its callee does.
  void visit(std::uint32_t index) {
    constexpr unsigned kDeepestCall = 1000;
    const Routine& routine = graph_.routines[index];
    if (summaries_[index].stage != Summary::Stage::kUnseen || depth_ == kDeepestCall) return;
    summaries_[index].stage = Summary::Stage::kOpen;
    ++depth_;
    for (NodeIndex node = routine.entry; node < routine.end; ++node) {
      if (graph_.nodes[node].callee != kNowhere) visit(graph_.nodes[node].callee);
    }
    --depth_;

    find_changes_in_loops(routine);
    for (NodeIndex node = routine.entry; node < routine.end; ++node)
      leave(node, node == routine.entry ? enter(index) : arrive(node));
    for (const auto& [header, side, location, phi] : std::exchange(loop_phis_, {}))
      values_.set_arguments(phi, gather(graph_.nodes[header], side, location));
    if (index != 0) summarise(summaries_[index]);
  }

  void summarise(Summary& summary) {
    for (const Side side : kSides) {
      for (Location i = 0; i < layout_.size; ++i) {
        const Value value =
            summary.returns.empty() ? summary.entry[side][i] : summary.returns[0][side][i];
        const Value source = value - summary.entry[side][0];
        const bool is_passed = source < layout_.size &&
                               std::ranges::all_of(summary.returns, [&](const States& states) {
                                 return states[side][i] == value;
                               });
        summary.sources[side].push_back(is_passed ? source : kNoLocation);
      }
    }
    summary.stage = Summary::Stage::kDone;
  }

  void complete(const Summary& summary) {
    const auto column = [&](const std::vector<States>& rows, Side side, Location location) {
      budget_.spend(rows.size() / kLocationsPerUnit, 0);
      gathered_.clear();
      for (const States& states : rows) gathered_.push_back(states[side][location]);
      return std::span<const Value>(gathered_);
    };
    for (const Side side : kSides) {
      for (std::size_t i = 0; i < summary.entry[side].size(); ++i)
        values_.set_arguments(summary.entry[side][i], column(summary.calls, side, i));
      for (const auto& [value, location] : summary.results[side])
        values_.set_arguments(value, column(summary.returns, side, location));
    }
  }

  void call(NodeIndex node, States& states) {
    Summary& callee = summaries_[graph_.nodes[node].callee];
    const States& before = callee.calls.emplace_back(states);
    for (const Side side : kSides) {
      for (Location i = 0; i < layout_.size; ++i) {
        const Location source = source_of(callee, side, i);
        if (source != kNoLocation) {
          states[side][i] = before[side][source];
          continue;
        }
        states[side][i] = values_.add(
            {.kind = Term::Kind::kReturned, .side = side, .birth = birth_at(node), .number = node});
        callee.results[side].emplace_back(states[side][i], i);
      }
    }
  }

  static Location source_of(const Summary& callee, Side side, Location location) {
    return callee.stage == Summary::Stage::kDone ? callee.sources[side][location] : kNoLocation;
  }

  void note_changes(const Edge& edge, Side side, Changes& changed) const {
    const ir::Semantics& semantics = subjects_[side].semantics;
    for (const auto [first, end] : graph_.runs_of(edge, side)) {
      if (first == end) continue;
      const auto last = semantics.results_of(semantics.statements[end - 1]);
      for (const ir::Register id :
           std::span(semantics.results.data() + semantics.statements[first].first_result,
                     last.data() + last.size()))
        changed[layout_.locations[id]] = 1;
    }
    const std::uint32_t callee = graph_.nodes[edge.from].callee;
    for (Location i = 0; callee != kNowhere && i < layout_.size; ++i)
      changed[i] |= source_of(summaries_[callee], side, i) != i ? 1 : 0;

    for (const auto [first, end] : graph_.runs_of(edge, side)) {
      for (const ir::Statement& statement :
           std::span(semantics.statements).subspan(first, end - first)) {
        const Operation& operation = *statement.operation;
        if (operation.kind == Operation::Kind::kOpaque) std::ranges::fill(changed, 1);
        if (operation.writes == ir::resources::kLocal)
          std::fill(changed.begin() + layout_.first_slot, changed.end(), 1);
      }
    }
  }

  void find_changes_in_loops(const Routine& routine) {
    for (NodeIndex index = routine.entry; index < routine.end; ++index) {
      const Node& node = graph_.nodes[index];
      if (node.is_header) changed_[index].fill(Changes(layout_.size, node.is_irreducible ? 1 : 0));
    }
    for (NodeIndex index = routine.end; index-- > routine.entry;) {
      const Node& node = graph_.nodes[index];
      for (const Side side : kSides) {
        for (EdgeIndex out = node.first_out; out < node.end_out && node.loop != kNowhere; ++out) {
          const NodeIndex loop = graph_.loop_of(graph_.edges[out]);
          if (loop != kNowhere) note_changes(graph_.edges[out], side, changed_[loop][side]);
        }
        if (node.outer_loop == kNowhere) continue;
        Changes& outer = changed_[node.outer_loop][side];
        std::ranges::transform(outer, changed_[index][side], outer.begin(), std::bit_or());
      }
    }
  }

  std::span<const Value> gather(const Node& node, Side side, Location location) {
    gathered_.clear();
    for (const EdgeIndex in : node.in) gathered_.push_back(arrivals_[in][side][location]);
    return gathered_;
  }

  States arrive(NodeIndex index) {
    const Node& node = graph_.nodes[index];
    if (node.in.size() == 1) return std::move(arrivals_[node.in[0]]);
    const auto leads_on = [&](EdgeIndex in) { return !graph_.edges[in].leads_back(); };
    States states = copy_of(arrivals_[*std::ranges::find_if(node.in, leads_on)]);
    for (const Side side : kSides) {
      differences_.assign(layout_.size, 0);
      for (const EdgeIndex in : node.in) {
        const State& other = arrivals_[in][side];
        for (std::size_t i = 0; i < other.size(); ++i)
          differences_[i] |= other[i] ^ states[side][i];
      }
      for (std::size_t i = 0; i < changed_[index][side].size(); ++i)
        differences_[i] |= changed_[index][side][i];
      budget_.spend((layout_.size - std::ranges::count(differences_, 0U)) / kPhisPerUnit,
                    node.at[kNew]);
      for (Location i = 0; i < layout_.size; ++i) {
        if (differences_[i] == 0) continue;

        states[side][i] =
            node.is_header ? add_phi(side, index) : add_phi(side, index, gather(node, side, i));
        if (node.is_header) loop_phis_.push_back({index, side, i, states[side][i]});
      }
    }
    for (const EdgeIndex in : node.in) {
      if (!node.is_header) spare_.push_back(std::move(arrivals_[in]));
    }
    return states;
  }

  States copy_of(const States& states) {
    if (spare_.empty()) return states;
    States copy = std::move(spare_.back());
    spare_.pop_back();
    copy = states;
    return copy;
  }

  void leave(NodeIndex index, States states) {
    const Node& node = graph_.nodes[index];
    if (node.kind == Node::Kind::kCall) call(index, states);
    if (node.kind == Node::Kind::kReturn) note_return(node, states);
    for (const Side side : kSides) {
      if (node.kind == Node::Kind::kBranch)
        trace_.conditions[index][side] =
            steppers_[side].condition(node.at[side], index, states[side]);
    }
    if (node.first_out == node.end_out) return;
    for (EdgeIndex out = node.first_out; out + 1 < node.end_out; ++out)
      follow(out, copy_of(states));
    follow(node.end_out - 1, std::move(states));
  }

  void follow(EdgeIndex out, States states) {
    const Edge& edge = graph_.edges[out];
    budget_.spend(layout_.size / kLocationsPerUnit, 0);
    const Value together =
        values_.add({.kind = Term::Kind::kPlace, .birth = birth_behind(edge.from), .number = out});
    for (const Side side : kSides) steppers_[side].run(graph_, out, together, states[side]);
    (graph_.nodes[edge.to].kind != Node::Kind::kEnd ? arrivals_[out] : spare_.emplace_back()) =
        std::move(states);
  }

  void note_return(const Node& node, const States& states) {
    if (node.routine != 0) summaries_[node.routine].returns.push_back(states);
    if (node.routine != 0 && !graph_.routines[node.routine].has_unknown_callers) return;
    for (Location i = 0; i < layout_.first_slot; ++i)
      trace_.outputs.push_back(
          {node.at[kNew], trace_.registers[i], {states[kOld][i], states[kNew][i]}});
  }

  void find_everyone(Side side) {
    const auto& [low, high] = subjects_[side].semantics.launched;
    if (low == Input()) return;
    const Lanes launched{values_.constant(low), values_.constant(high)};
    const auto stays_within = [&](Lanes guard) {
      return trace_.masks.is_within({values_.resolve(guard.first), values_.resolve(guard.second)},
                                    launched, true);
    };
    if (std::ranges::all_of(steppers_[side].guards, stays_within)) trace_.everyone[side] = launched;
  }

  struct LoopPhi {
    NodeIndex header;
    Side side;
    Location location;
    Value phi;
  };

  // So many are copied in the time that an instruction takes.
  static constexpr std::size_t kLocationsPerUnit = 64;
  static constexpr std::size_t kPhisPerUnit = 4;

  const Subjects& subjects_;
  const PairedGraph& graph_;
  Budget& budget_;
  Trace& trace_;
  Values& values_;
  const Layout layout_;
  Both<Stepper> steppers_;
  std::vector<Summary> summaries_;
  std::vector<States> arrivals_;  // by edge, until its node has used it
  std::vector<States> spare_;
  std::vector<Both<Changes>> changed_;  // by a loop's header
  std::vector<LoopPhi> loop_phis_;
  std::vector<Value> gathered_;
  std::vector<Value> differences_;
  unsigned depth_ = 0;
};

}  // namespace

Trace::Trace(const Subjects& subjects, const PairedGraph& graph, const analysis::Ordering& ordering,
             Slots slots, Budget& budget)
    : values(2 * (subjects[kOld].function.instructions.size() +
                  subjects[kNew].function.instructions.size())),
      conditions(graph.nodes.size()) {
  paths.fill(std::vector<Path>(graph.edges.size()));
  Tracer(subjects, graph, ordering, slots, budget, *this).run();
}

}  // namespace unkern::proof
