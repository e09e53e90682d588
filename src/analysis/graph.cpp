#include "analysis/graph.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace unkern::analysis {
namespace {

bool ends_block(const Step& step) {
  return step.flow != Flow::kNext && step.flow != Flow::kPush && step.flow != Flow::kMark &&
         !step.is_call_into_the_unknown();
}

class Builder {
 public:
  Builder(const Program& program, Graph& graph)
      : program_(program), graph_(graph), blocks_(graph.blocks) {}

  void run() {
    cut();
    for (BlockIndex index = 0; index < blocks_.size(); ++index) link(index);
    follow_stack();
    for (BlockIndex index = 0; index < blocks_.size(); ++index) settle(index);
    const bool calls_by_pointer =
        std::ranges::any_of(program_.steps, &Step::is_call_into_the_unknown);
    for (Function& function : graph_.functions)
      function.has_other_callers |= calls_by_pointer || function.calls.empty();
  }

 private:
  void cut() {
    const std::vector<Step>& steps = program_.steps;
    std::vector<bool> starts(steps.size() + 1);
    for (const Program::Entry& entry : program_.entries) starts[entry.step] = true;
    for (const auto& [jump, targets] : program_.jump_targets) {
      for (const StepIndex target : targets) starts[target] = true;
    }
    for (StepIndex i = 0; i < steps.size(); ++i) {
      if (steps[i].target != kNowhere) starts[steps[i].target] = true;
      if (ends_block(steps[i])) starts[i + 1] = true;
    }
    for (StepIndex i = 0; i < steps.size(); ++i) {
      const std::size_t next = graph_.functions.size();
      if (next < program_.entries.size() && program_.entries[next].step == i)
        graph_.functions.push_back({static_cast<BlockIndex>(blocks_.size())});
      if (starts[i])
        blocks_.push_back(
            {.first = i, .function = static_cast<std::uint32_t>(graph_.functions.size() - 1)});
      blocks_.back().end = i + 1;
    }
  }

  void add_edge(Block& block, StepIndex target) {
    if (target >= program_.steps.size()) {
      block.leaves = true;
    } else {
      block.successors.push_back(graph_.block_of(target));
    }
  }

  void link(BlockIndex index) {
    Block& block = blocks_[index];
    const Step& last = program_.steps[block.end - 1];
    if (last.is_conditional || !ends_block(last) || last.flow == Flow::kCall)
      add_edge(block, block.end);
    if (last.flow == Flow::kBranch) add_edge(block, last.target);
    if (last.flow == Flow::kReturn) graph_.functions[block.function].returns.push_back(index);
    if (last.flow == Flow::kTableJump) {
      const auto table = program_.jump_targets.find(block.end - 1);
      if (table == program_.jump_targets.end()) return add_edge(block, kNowhere);
      for (const StepIndex target : table->second) add_edge(block, target);
    }
    if (last.flow != Flow::kCall || last.target == kNowhere) return;

    // The compiler also leaves long loops by a call that never returns.
    const BlockIndex target = graph_.block_of(last.target);
    Function& callee = graph_.functions[blocks_[target].function];
    if (callee.entry != target) {
      callee.has_other_callers = true;
      if (blocks_[target].function == 0) callee.inner_calls.push_back(index);
      return add_edge(block, last.target);
    }
    block.callee = blocks_[target].function;
    callee.calls.push_back(index);
  }

  // Runs through the code with the stack that each path builds. A stack is the index of its top.
  void follow_stack() {
    struct Frame {
      std::uint32_t below;
      StepIndex push;
    };
    // Compiled code reaches a block with one stack, or with very few.
    constexpr unsigned kMostStacks = 8;
    const auto pops = [](const Step& step) {
      return step.flow == Flow::kPop || step.flow == Flow::kPeek;
    };
    if (std::ranges::none_of(program_.steps, pops)) return;

    std::vector<Frame> frames;
    std::map<std::pair<std::uint32_t, StepIndex>, std::uint32_t> frame_indices;
    std::vector<std::set<std::uint32_t>> seen(blocks_.size());
    std::vector<std::pair<BlockIndex, std::uint32_t>> open;
    std::set<std::pair<BlockIndex, StepIndex>> edges;
    for (const Function& function : graph_.functions) open.emplace_back(function.entry, kNowhere);
    while (!open.empty()) {
      auto [index, top] = open.back();
      open.pop_back();
      Block& block = blocks_[index];
      if (seen[index].size() == kMostStacks || !seen[index].insert(top).second) continue;
      for (StepIndex i = block.first; i < block.end; ++i) {
        if (program_.steps[i].flow != Flow::kPush) continue;
        const auto [frame, is_new] = frame_indices.try_emplace({top, i}, frames.size());
        if (is_new) frames.push_back({top, i});
        top = frame->second;
      }
      for (const BlockIndex next : block.successors) open.emplace_back(next, top);

      const Step& last = program_.steps[block.end - 1];
      if (!pops(last)) continue;
      while (top != kNowhere && program_.steps[frames[top].push].tag != last.tag)
        top = frames[top].below;
      const StepIndex target = top != kNowhere ? program_.steps[frames[top].push].target : kNowhere;
      edges.emplace(index, target);
      if (target != kNowhere)
        open.emplace_back(graph_.block_of(target),
                          last.flow == Flow::kPop ? frames[top].below : top);
    }
    for (const auto& [index, target] : edges) add_edge(blocks_[index], target);
  }

  void settle(BlockIndex index) {
    std::vector<BlockIndex>& successors = blocks_[index].successors;
    std::ranges::sort(successors);
    successors.erase(std::unique(successors.begin(), successors.end()), successors.end());
    for (const BlockIndex next : successors) {
      blocks_[next].predecessors.push_back(index);
      if (blocks_[next].function != blocks_[index].function)
        graph_.functions[blocks_[next].function].has_other_callers = true;
    }
  }

  const Program& program_;
  Graph& graph_;
  std::vector<Block>& blocks_;
};

/// Havlak's way: inner loops first, each collapsed into its header once it is found.
class LoopFinder {
 public:
  explicit LoopFinder(Graph& graph)
      : graph_(graph), blocks_(graph.blocks), spans_(blocks_.size()), leaders_(blocks_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  void run() {
    for (const Function& function : graph_.functions) search(function.entry);
    for (std::size_t i = order_.size(); i-- > 0;) gather(order_[i]);
    for (std::size_t i = graph_.loops.size(); i-- > 0;) {
      Loop& loop = graph_.loops[i];
      if (loop.parent != kNowhere) loop.depth = graph_.loops[loop.parent].depth + 1;
    }
  }

 private:
  /// The places in `order_` of a block and of all that the search reached through it.
  struct Span {
    std::size_t first = 0;
    std::size_t end = 0;
  };

  void search(BlockIndex root) {
    std::vector<std::pair<BlockIndex, std::size_t>> path;
    const auto enter = [&](BlockIndex index) {
      if (blocks_[index].is_reached) return;
      blocks_[index].is_reached = true;
      spans_[index].first = order_.size();
      order_.push_back(index);
      path.emplace_back(index, 0);
    };
    for (enter(root); !path.empty();) {
      auto& [index, done] = path.back();
      if (done < blocks_[index].successors.size()) {
        enter(blocks_[index].successors[done++]);
      } else {
        spans_[index].end = order_.size();
        path.pop_back();
      }
    }
  }

  BlockIndex leader_of(BlockIndex index) {
    while (leaders_[index] != index) index = leaders_[index] = leaders_[leaders_[index]];
    return index;
  }

  void gather(BlockIndex header) {
    std::vector<BlockIndex> open;
    const auto add_predecessors = [&](BlockIndex index) {
      for (const BlockIndex before : blocks_[index].predecessors) {
        const std::size_t place = spans_[before].first;
        if (blocks_[before].is_reached && place >= spans_[header].first &&
            place < spans_[header].end)
          open.push_back(before);
      }
    };
    add_predecessors(header);
    if (open.empty()) return;
    const auto loop = blocks_[header].loop = static_cast<std::uint32_t>(graph_.loops.size());
    graph_.loops.push_back({header});
    while (!open.empty()) {
      const BlockIndex member = leader_of(open.back());
      open.pop_back();
      if (member == header) continue;
      leaders_[member] = header;
      std::uint32_t& own = blocks_[member].loop;
      (own == kNowhere ? own : graph_.loops[own].parent) = loop;
      add_predecessors(member);
    }
  }

  Graph& graph_;
  std::vector<Block>& blocks_;
  std::vector<Span> spans_;
  std::vector<BlockIndex> order_;
  std::vector<BlockIndex> leaders_;
};

}  // namespace

Graph::Graph(const Program& program) {
  Builder(program, *this).run();
  LoopFinder(*this).run();
}

BlockIndex Graph::block_of(StepIndex step) const {
  return std::ranges::upper_bound(blocks, step, {}, &Block::first) - blocks.begin() - 1;
}

}  // namespace unkern::analysis
