// Which physical registers are of use to the code at each instruction.

#pragma once

#include "analysis/liveness.h"
#include "analysis/slips.h"
#include "ir/register_rules.h"

namespace unkern::transform {

class PhysicalRegisters {
 public:
  struct State {
    ir::RegisterSet live;   // before the instruction, or for threads on another path
    ir::RegisterSet held;   // in the lanes that are idle there
    ir::RegisterSet busy;   // it cannot even be borrowed
    ir::RegisterSet empty;  // nothing has written it yet
  };

  /// The function must outlive it. The registers `of_callers` are added to those that it may use.
  PhysicalRegisters(ir::Function& function, const ir::Budget& budget);

  const State& at(ir::Index index);

 private:
  void work_out(ir::BlockIndex index);

  const ir::Function& function_;
  analysis::Liveness liveness_;
  std::vector<std::optional<analysis::Written>> written_;  // empty if anything may be
  ir::RegisterSet unset_;                                  // where a kernel starts
  std::vector<std::vector<State>> states_;                 // of each block that was asked about
  ir::BlockIndex last_ = 0;
};

}  // namespace unkern::transform
