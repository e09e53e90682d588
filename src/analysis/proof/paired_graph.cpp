#include "analysis/proof/paired_graph.h"

#include <numeric>
#include <unordered_map>

#include "support/text.h"

namespace unkern::proof {
namespace {

using ir::Flow;
using Kind = Node::Kind;

/// Where a path comes to a node.
struct Stop {
  Kind kind;
  Index at;
};

/// Where a path starts.
struct Start {
  Index at;
  bool is_taken = false;  // a conditional instruction, whose condition holds
};

/// Follows the straight paths of one function.
class Walker {
 public:
  explicit Walker(const Subject& subject)
      : subject_(subject), function_(subject.function), blocks_(function_.instructions.size()) {
    for (ir::BlockIndex index = 0; index < function_.blocks.size(); ++index) {
      const ir::Block& block = function_.blocks[index];
      std::fill(&blocks_[block.first], blocks_.data() + block.end, index);
      const auto ways_in = std::ranges::count_if(block.predecessors, [&](ir::BlockIndex before) {
        return function_.blocks[before].is_reached;
      });
      const bool is_entry =
          function_.subroutines[block.subroutine].entry == index || index == function_.second_entry;
      are_joins_.push_back(ways_in + (is_entry ? 1 : 0) > 1);
    }
  }

  /// Adds the path to `runs`. It does not stop at the join that it starts at if it `leaves` that.
  Stop walk(Start start, bool leaves, std::vector<PairedGraph::Run>& runs, Budget& budget) const {
    for (Index at = start.at;; leaves = start.is_taken = false) {
      if (at >= blocks_.size()) return {Kind::kEnd, kNowhere};
      const ir::Block& block = function_.blocks[blocks_[at]];
      if (are_joins_[blocks_[at]] && at == block.first && !leaves && !start.is_taken)
        return {Kind::kJoin, at};
      const Index last = block.end - 1;
      const ir::Instruction& instruction = function_.instructions[last];
      const bool decides = instruction.is_conditional && !start.is_taken && ends_block(instruction);
      budget.spend(block.end - at, 0);
      runs.push_back({at, decides ? last : block.end});
      if (decides) return {Kind::kBranch, last};
      if (!ends_block(instruction)) {
        at = block.end;
      } else if (const auto kind = node_for(block)) {
        return {*kind, last};
      } else {
        at = target_of(block);
      }
    }
  }

  /// The ways on from a node, in an order that does not depend on the layout.
  void add_outcomes(Stop stop, std::vector<Start>& starts) const {
    if (stop.kind == Kind::kJoin || stop.kind == Kind::kEntry) starts.push_back({stop.at});
    if (stop.kind == Kind::kCall) starts.push_back({stop.at + 1});
    if (stop.kind == Kind::kBranch) {
      const ir::Statement& statement = subject_.statement(stop.at);
      starts = {{stop.at, true}, {stop.at + 1}};
      if (statement.operation->decides ? statement.is_inverted : statement.guard[1] == ir::kIfFalse)
        std::swap(starts[0], starts[1]);
    }
    if (stop.kind == Kind::kTable) {
      const auto table = function_.jump_targets.find(stop.at);
      if (table == function_.jump_targets.end() ||
          std::ranges::max(table->second) >= blocks_.size())
        refuse(stop.at);
      for (const Index target : table->second) starts.push_back({target});
    }
  }

 private:
  static bool ends_block(const ir::Instruction& instruction) {
    return instruction.flow != Flow::kNext && instruction.flow != Flow::kPush &&
           instruction.flow != Flow::kMark && !instruction.is_call_into_the_unknown();
  }

  // The compiler also leaves long loops by a call that never returns.
  std::optional<Kind> node_for(const ir::Block& block) const {
    const Flow flow = function_.last_of(block).flow;
    if (flow == Flow::kExit) return Kind::kEnd;
    if (flow == Flow::kReturn) return Kind::kReturn;
    if (flow == Flow::kTableJump) return Kind::kTable;
    const auto may_return = [&] {
      const ir::Block& target = function_.blocks[blocks_[function_.last_of(block).target]];
      return block.callee != kNowhere || !function_.subroutines[target.subroutine].returns.empty();
    };
    return flow == Flow::kCall && may_return() ? std::optional(Kind::kCall) : std::nullopt;
  }

  Index target_of(const ir::Block& block) const {
    const ir::Instruction& last = function_.last_of(block);
    if (last.flow == Flow::kBranch || last.flow == Flow::kCall)
      return last.target != kNowhere ? last.target : leave(block);
    std::vector<ir::BlockIndex> targets = block.successors;
    if (last.is_conditional && targets.size() > 1) std::erase(targets, blocks_[block.first] + 1);
    if (targets.size() != 1 || block.leaves) refuse(block.end - 1);
    return function_.blocks[targets[0]].first;
  }

  // A branch out of the function is an opaque statement, or one to where no thread ever goes.
  Index leave(const ir::Block& block) const {
    if (!subject_.operation(block.end - 1).is_effect()) refuse(block.end - 1);
    return kNowhere;
  }

  [[noreturn]] void refuse(Index at) const {
    throw Difference{at, concat("it is not known where ", subject_.name(at), " leads")};
  }

  const Subject& subject_;
  const ir::Function& function_;
  std::vector<ir::BlockIndex> blocks_;  // by instruction
  std::vector<bool> are_joins_;
};

class Pairer {
 public:
  Pairer(const Subjects& subjects, Budget& budget, PairedGraph& graph)
      : subjects_(subjects),
        walkers_{Walker(subjects[kOld]), Walker(subjects[kNew])},
        budget_(budget),
        graph_(graph) {}

  void run() {
    routine_at({0, 0});
    add_routines_for_pointers();
    for (std::uint32_t routine = 0; routine < graph_.routines.size(); ++routine) explore(routine);
    find_loops();
  }

 private:
  std::uint32_t routine_at(Both<Index> start, bool is_called = false) {
    // The function may call itself, and its registers then are not those of its launch.
    const std::uint32_t fresh = graph_.routines.size();
    const std::uint32_t index =
        is_called ? callees_.try_emplace(start, fresh).first->second : fresh;
    if (index == fresh) graph_.routines.push_back({start});
    graph_.destinations.emplace(start[kOld], start[kNew]);
    return index;
  }

  void add_routines_for_pointers() {
    const auto& [old, fresh] = subjects_;
    const auto calls_by_pointer = [](const Subject& subject) {
      return std::ranges::any_of(subject.function.instructions,
                                 &ir::Instruction::is_call_into_the_unknown);
    };
    if (!calls_by_pointer(old) && !calls_by_pointer(fresh)) return;
    if (old.function.subroutines.size() != fresh.function.subroutines.size())
      throw Difference{0, "it has other functions within it than the original"};
    for (std::size_t i = 1; i < old.function.subroutines.size(); ++i) {
      const std::uint32_t routine = routine_at(
          {old.function.subroutines[i].start, fresh.function.subroutines[i].start}, true);
      graph_.routines[routine].has_unknown_callers = true;
    }
  }

  // Depth first, so that the nodes can then be put in reverse postorder.
  void explore(std::uint32_t routine) {
    const NodeIndex entry = graph_.nodes.size();
    known_.clear();
    graph_.nodes.push_back({Kind::kEntry, graph_.routines[routine].start, routine});
    std::vector<NodeIndex> finished;
    std::vector<std::pair<NodeIndex, EdgeIndex>> path;
    const auto enter = [&](NodeIndex node) {
      add_edges(node);
      path.emplace_back(node, graph_.nodes[node].end_out);
    };
    std::vector<bool> is_entered = {true};
    for (enter(entry); !path.empty();) {
      auto& [node, next] = path.back();
      if (next == graph_.nodes[node].first_out) {
        finished.push_back(node);
        path.pop_back();
        continue;
      }
      const NodeIndex to = graph_.edges[--next].to;
      is_entered.resize(graph_.nodes.size() - entry);
      if (is_entered[to - entry]) continue;
      is_entered[to - entry] = true;
      enter(to);
    }
    renumber(entry, finished);
    graph_.routines[routine].entry = entry;
    graph_.routines[routine].end = graph_.nodes.size();
  }

  void renumber(NodeIndex entry, std::span<const NodeIndex> finished) {
    std::vector<NodeIndex> places(finished.size());
    std::vector<Node> ordered;
    ordered.reserve(finished.size());
    for (std::size_t i = finished.size(); i-- > 0;) {
      places[finished[i] - entry] = entry + ordered.size();
      ordered.push_back(std::move(graph_.nodes[finished[i]]));
    }
    std::ranges::move(ordered, graph_.nodes.begin() + entry);
    for (EdgeIndex index = graph_.nodes[entry].first_out; index < graph_.edges.size(); ++index) {
      Edge& edge = graph_.edges[index];
      edge.from = places[edge.from - entry];
      edge.to = places[edge.to - entry];
      graph_.nodes[edge.to].in.push_back(index);
    }
  }

  void find_outcomes(const Node& node, Side side) {
    const ir::Function& function = subjects_[side].function;
    starts_[side].clear();
    walkers_[side].add_outcomes({node.kind, node.at[side]}, starts_[side]);
    if (node.kind == Kind::kEntry && node.routine == 0 && function.second_entry != kNowhere)
      starts_[side].push_back({function.blocks[function.second_entry].first});
  }

  void add_edges(NodeIndex from) {
    const Node node = graph_.nodes[from];
    for (const Side side : kSides) find_outcomes(node, side);
    const Both<std::vector<Start>>& starts = starts_;
    if (starts[kOld].size() != starts[kNew].size())
      throw Difference{node.at[kNew], concat(subjects_[kNew].name(node.at[kNew]),
                                             " has other ways to go than the original")};
    graph_.nodes[from].first_out = graph_.edges.size();
    std::map<Index, Index> seen;
    for (std::size_t i = 0; i < starts[kOld].size(); ++i) {
      const Both<Start> start = {starts[kOld][i], starts[kNew][i]};
      if (node.kind == Kind::kTable || node.kind == Kind::kCall) {
        graph_.destinations.emplace(start[kOld].at, start[kNew].at);
        const auto [known, is_new] = seen.try_emplace(start[kOld].at, start[kNew].at);
        if (!is_new && known->second == start[kNew].at) continue;
      }
      add_edge(from, node, start);
    }
    graph_.nodes[from].end_out = graph_.edges.size();
    if (node.kind != Kind::kCall) return;
    const auto target = [&](Side side) {
      return subjects_[side].function.instructions[node.at[side]].target;
    };
    graph_.nodes[from].callee = routine_at({target(kOld), target(kNew)}, true);
  }

  void add_edge(NodeIndex from, const Node& node, Both<Start> start) {
    Both<Stop> stops{};
    for (const Side side : kSides) {
      runs_[side].clear();
      stops[side] =
          walkers_[side].walk(start[side], node.kind == Kind::kJoin, runs_[side], budget_);
    }
    // Paths may meet in one function where they do not in the other.
    for (const Side side : kSides) {
      while (stops[side].kind == Kind::kJoin && stops[1 - side].kind != Kind::kJoin) {
        if (runs_[side].size() > subjects_[side].function.blocks.size()) blame(node, stops);
        stops[side] = walkers_[side].walk({stops[side].at}, true, runs_[side], budget_);
      }
    }
    if (stops[kOld].kind != stops[kNew].kind) blame(node, stops);

    Edge edge{from, kNowhere, {}, {start[kOld].is_taken, start[kNew].is_taken}};
    for (const Side side : kSides) {
      edge.runs[side] = {graph_.runs.size(), graph_.runs.size() + runs_[side].size()};
      graph_.runs.insert(graph_.runs.end(), runs_[side].begin(), runs_[side].end());
    }
    // A join and a branch may be at one instruction. Each path gets an end of its own.
    const Kind kind = stops[kOld].kind;
    const std::uint64_t key = std::uint64_t{stops[kOld].at} << 35 |
                              std::uint64_t{stops[kNew].at} << 3 | static_cast<unsigned>(kind);
    edge.to = kind == Kind::kEnd ? graph_.nodes.size()
                                 : known_.try_emplace(key, graph_.nodes.size()).first->second;
    if (edge.to == graph_.nodes.size())
      graph_.nodes.push_back({kind, {stops[kOld].at, stops[kNew].at}, node.routine});
    graph_.edges.push_back(edge);
  }

  [[noreturn]] void blame(const Node& node, Both<Stop> stops) const {
    const auto& [old, fresh] = subjects_;
    const Index at = stops[kNew].at != kNowhere ? stops[kNew].at : node.at[kNew];
    const std::string since =
        node.kind == Kind::kEntry ? "from its start" : "from " + fresh.name(node.at[kNew]);
    throw Difference{
        at, concat("control takes another way: ", since, " it ",
                   stops[kNew].at != kNowhere ? "comes to " + fresh.name(at) : "runs off its end",
                   stops[kOld].at != kNowhere
                       ? ", in the place of " + old.name_as_original(stops[kOld].at)
                       : "")};
  }

  // Inner loops come later in the order, and each is skipped as a whole once it is found.
  void find_loops() {
    std::vector<Node>& nodes = graph_.nodes;
    std::vector<NodeIndex> leaders(nodes.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](NodeIndex node) {
      while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
      return node;
    };
    std::vector<NodeIndex> open;
    for (NodeIndex header = nodes.size(); header-- > 0;) {
      for (const EdgeIndex in : nodes[header].in) {
        if (graph_.edges[in].leads_back()) open.push_back(graph_.edges[in].from);
      }
      if (open.empty()) continue;
      nodes[header].is_header = true;
      nodes[header].loop = header;
      while (!open.empty()) {
        const NodeIndex member = leader_of(open.back());
        open.pop_back();
        nodes[header].is_irreducible |= member < header || nodes[member].is_irreducible;
        if (member <= header) continue;
        leaders[member] = header;
        (nodes[member].is_header ? nodes[member].outer_loop : nodes[member].loop) = header;
        for (const EdgeIndex in : nodes[member].in) open.push_back(graph_.edges[in].from);
      }
    }
  }

  const Subjects& subjects_;
  const Both<Walker> walkers_;
  Budget& budget_;
  PairedGraph& graph_;
  std::map<Both<Index>, std::uint32_t> callees_;
  std::unordered_map<std::uint64_t, NodeIndex> known_;  // the nodes of the routine at hand
  Both<std::vector<Start>> starts_;
  Both<std::vector<PairedGraph::Run>> runs_;
};

}  // namespace

PairedGraph::PairedGraph(const Subjects& subjects, Budget& budget) {
  Pairer(subjects, budget, *this).run();
}

// A loop's header comes after those of the loops around it.
NodeIndex PairedGraph::loop_of(const Edge& edge) const {
  NodeIndex a = nodes[edge.from].loop;
  NodeIndex b = nodes[edge.to].loop;
  while (a != b && a != kNowhere && b != kNowhere) {
    NodeIndex& inner = a > b ? a : b;
    inner = nodes[inner].outer_loop;
  }
  return a == b ? a : kNowhere;
}

}  // namespace unkern::proof
