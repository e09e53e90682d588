// Basic blocks, loops, and how control passes between them.

#pragma once

#include "ir/function.h"

namespace unkern::analysis {

using ir::Access, ir::Block, ir::BlockIndex, ir::Flow, ir::Function, ir::Guard, ir::Index,
    ir::Instruction, ir::kNowhere, ir::Register, ir::RegisterSet, ir::Subroutine;

bool ends_block(const Instruction& instruction);

/// Fills in the blocks and loops of a function whose instructions have their effects.
void find_blocks(Function& function);

/// Calls `visit` with each block that can run next, into a callee and back out of it.
template <typename Visitor>
void for_each_next(const Function& function, const Block& block, Visitor visit) {
  const Instruction& last = function.last_of(block);
  if (block.callee != kNowhere) visit(function.subroutines[block.callee].entry);
  const bool surely_calls =
      last.flow == Flow::kCall && last.target != kNowhere && !last.is_conditional;
  if (surely_calls && block.callee == kNowhere) visit(function.block_of(last.target));
  if (!surely_calls) {
    for (const BlockIndex next : block.successors) visit(next);
  }
  if (last.flow != Flow::kReturn) return;

  const Subroutine& subroutine = function.subroutines[block.subroutine];
  for (const BlockIndex call : subroutine.calls) {
    for (const BlockIndex next : function.blocks[call].successors) visit(next);
  }
  for (const BlockIndex call : subroutine.inner_calls) {
    if (call + 1 < function.blocks.size()) visit(call + 1);
  }
}

}  // namespace unkern::analysis
