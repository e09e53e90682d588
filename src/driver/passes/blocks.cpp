#include "driver/passes/blocks.h"

#include "driver/inspect/results.h"

namespace unkern::passes {

BasicBlock describe_block(Code& code, ir::BlockIndex index) {
  const ir::Function& function = code.function();
  const ir::Block& block = function.blocks[index];
  BasicBlock result{.start = inspect::start_of(function, index),
                    .end = inspect::end_of(function, index),
                    .live_in = function.machine->names_of(code.liveness().at_start(index)),
                    .loop_depth = block.loop != ir::kNowhere ? function.loops[block.loop].depth : 0,
                    .is_reached = block.is_reached,
                    .has_unknown_successors = block.leaves};
  for (const ir::BlockIndex next : block.successors)
    result.successors.push_back(inspect::start_of(function, next));
  return result;
}

}  // namespace unkern::passes
