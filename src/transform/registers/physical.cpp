#include "transform/registers/physical.h"

#include "transform/registers/live_ranges.h"

namespace unkern::transform {
namespace {

ir::Function& with_callers(ir::Function& function, const ir::Budget& budget) {
  function.everything |= budget.of_callers;
  return function;
}

}  // namespace

// Liveness errs toward too many: what is written only under a guard seems to live from the kernel's
// start. Such a register holds nothing yet, and reading it in order to save it would be a slip.
PhysicalRegisters::PhysicalRegisters(ir::Function& function, const ir::Budget& budget)
    : function_(with_callers(function, budget)),
      liveness_(function),
      states_(function.blocks.size()) {
  if (!budget.is_entry || has_unknown_jumps(function)) return;
  written_ = analysis::find_written(function);
  unset_ = function.unset_at_launch;
  for (const ir::RegisterFile& file : function.machine->files) {
    if (file.is_general) unset_.insert(file.first, file.count);
  }
}

const PhysicalRegisters::State& PhysicalRegisters::at(Index index) {
  if (index < function_.blocks[last_].first || index >= function_.blocks[last_].end)
    last_ = function_.block_of(index);
  if (states_[last_].empty()) work_out(last_);
  return states_[last_][index - function_.blocks[last_].first];
}

void PhysicalRegisters::work_out(ir::BlockIndex index) {
  const ir::Block& block = function_.blocks[index];
  ir::RegisterSet empty;
  if (!written_.empty() && written_[index]) empty = unset_ - written_[index].value().set;
  states_[index].reserve(block.end - block.first);
  for (Index at = block.first; at < block.end; ++at) {
    const ir::Instruction& instruction = function_.instructions[at];
    const auto [live, held] = liveness_.before(at);
    const ir::RegisterSet withheld = liveness_.withheld_at(at);
    const ir::RegisterSet of_others = withheld & function_.per_warp;
    State& state =
        states_[index].emplace_back(State{(live - empty) | of_others, held - empty,
                                          (withheld - of_others) | function_.reserved, empty});
    if (instruction.is_unknown) state.busy |= function_.everything, empty = {};
    for (const ir::Access& access : function_.accesses_of(instruction)) {
      state.busy.insert(access.first, access.count);
      if (access.writes) empty.erase(access.first, access.count);
    }
  }
}

}  // namespace unkern::transform
