// Basic blocks, and how control passes between them.
#pragma once

#include "analysis/program.h"

namespace unkern::analysis {

using BlockIndex = std::uint32_t;

struct Block {
  StepIndex first;
  StepIndex end;
  /// Rising. A call's is the block that it returns to.
  std::vector<BlockIndex> successors;
  std::vector<BlockIndex> predecessors;
  std::uint32_t function = 0;
  std::uint32_t callee = kNowhere;
  std::uint32_t loop = kNowhere;  // the innermost
  bool is_reached = false;
  /// Control may go on where nothing is known: past the end, or by a jump with no table.
  bool leaves = false;
};

struct Function {
  BlockIndex entry;
  std::vector<BlockIndex> calls;        // of it
  std::vector<BlockIndex> returns;      // from it
  std::vector<BlockIndex> inner_calls;  // of a place within the kernel that is no function
  bool has_other_callers = false;
};

struct Loop {
  BlockIndex header;
  std::uint32_t parent = kNowhere;  // which comes later
  unsigned depth = 1;
};

struct Graph {
  explicit Graph(const Program& program);

  BlockIndex block_of(StepIndex step) const;

  std::vector<Block> blocks;        // in the order of the code
  std::vector<Function> functions;  // one for each of the program's entries
  std::vector<Loop> loops;
};

/// Calls `visit` with each block that can run next, into a callee and back out of it.
template <typename Visitor>
void for_each_next(const Program& program, const Graph& graph, const Block& block, Visitor visit) {
  const Step& last = program.steps[block.end - 1];
  if (block.callee != kNowhere) visit(graph.functions[block.callee].entry);
  const bool surely_calls =
      last.flow == Flow::kCall && last.target != kNowhere && !last.is_conditional;
  if (surely_calls && block.callee == kNowhere) visit(graph.block_of(last.target));
  if (!surely_calls) {
    for (const BlockIndex next : block.successors) visit(next);
  }
  if (last.flow != Flow::kReturn) return;
  const Function& function = graph.functions[block.function];
  for (const BlockIndex call : function.calls) {
    for (const BlockIndex next : graph.blocks[call].successors) visit(next);
  }
  for (const BlockIndex call : function.inner_calls) {
    if (call + 1 < graph.blocks.size()) visit(call + 1);
  }
}

}  // namespace unkern::analysis
