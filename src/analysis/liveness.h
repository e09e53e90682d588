// Which registers hold a value that may yet be read. It errs toward too many.
#pragma once

#include "analysis/graph.h"

namespace unkern::analysis {

class Liveness {
 public:
  /// Both must outlive it.
  Liveness(const Program& program, const Graph& graph);

  RegisterSet at_start(BlockIndex block) const;
  /// For each step of the block, those that are live before it or that it writes. Any other is free
  /// to be used by a line before the step, or after it.
  void taken_in(BlockIndex index, std::vector<RegisterSet>& sets) const;

 private:
  /// A write under an execution mask leaves the other lanes as they were. So `held` is what was
  /// live where the mask next changes, and comes to life again where it last did.
  struct State {
    RegisterSet live;
    RegisterSet held;

    State& operator|=(const State& other);
    bool operator==(const State&) const = default;
  };

  /// What is taken to be live where a function returns. The first two sum it up for its callers.
  enum Premise : std::uint8_t { kNothing, kEverything, kWhatCallersNeed, kPremises };

  State at_end(const Block& block, Premise premise) const;
  void step_back(const Step& step, State& state) const;
  bool sweep(Premise premise);

  const Program& program_;
  const Graph& graph_;
  std::array<std::vector<State>, kPremises> starts_;
  std::array<std::vector<State>, kPremises> ends_;
};

}  // namespace unkern::analysis
