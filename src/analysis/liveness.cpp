#include "analysis/liveness.h"

#include <algorithm>

namespace unkern::analysis {

Liveness::State& Liveness::State::operator|=(const State& other) {
  live |= other.live;
  held |= other.held;
  return *this;
}

Liveness::Liveness(const Program& program, const Graph& graph) : program_(program), graph_(graph) {
  const auto is_called = [](const Function& function) { return !function.calls.empty(); };
  if (std::ranges::any_of(graph.functions, is_called)) {
    starts_[kEverything].resize(graph.blocks.size());
    for (bool has_changed = true; has_changed;) {
      has_changed = sweep(kNothing);
      has_changed |= sweep(kEverything);
    }
  }
  while (sweep(kWhatCallersNeed)) {
  }
}

Liveness::State Liveness::at_end(const Block& block, Premise premise) const {
  const std::vector<State>& starts = starts_[premise];
  const Step& last = program_.steps[block.end - 1];
  State state;
  for (const BlockIndex next : block.successors) state |= starts[next];
  if (block.leaves && block.is_reached) state.live |= program_.everything;

  if (block.callee != kNowhere) {
    const BlockIndex entry = graph_.functions[block.callee].entry;
    RegisterSet kept = starts_[kEverything][entry].live;
    if (!last.is_conditional) state.live &= kept |= program_.preserved;
    state |= starts_[kNothing][entry];
  }
  if (last.flow != Flow::kReturn || premise == kNothing) return state;
  const Function& function = graph_.functions[block.function];
  if (premise == kEverything || function.has_other_callers) state.live |= program_.everything;
  state.live |= program_.preserved;
  for (const BlockIndex call : function.calls) {
    for (const BlockIndex next : graph_.blocks[call].successors) state |= starts[next];
  }
  return state;
}

void Liveness::step_back(const Step& step, State& state) const {
  if (step.changes_lanes) {
    state.held = state.live |= state.held;
    state.held &= program_.per_lane;
  }
  const auto accesses = program_.accesses_of(step);
  for (const Access& access : accesses) {
    if (access.writes && !access.is_partial && !step.is_conditional)
      state.live.erase(access.first, access.count);
  }
  for (const Access& access : accesses) {
    if (!access.writes) state.live.insert(access.first, access.count);
  }
  if (step.is_unknown) state.live |= program_.everything;
}

bool Liveness::sweep(Premise premise) {
  const bool is_first = ends_[premise].empty();
  starts_[premise].resize(graph_.blocks.size());
  ends_[premise].resize(graph_.blocks.size());
  bool has_changed = false;
  for (std::size_t index = graph_.blocks.size(); index-- > 0;) {
    const Block& block = graph_.blocks[index];
    State state = at_end(block, premise);
    if (!is_first && state == ends_[premise][index]) continue;
    ends_[premise][index] = state;
    for (StepIndex i = block.end; i-- > block.first;) step_back(program_.steps[i], state);
    has_changed |= state != starts_[premise][index];
    starts_[premise][index] = state;
  }
  return has_changed;
}

RegisterSet Liveness::at_start(BlockIndex block) const {
  RegisterSet live = starts_[kWhatCallersNeed][block].live;
  return live |= program_.reserved;
}

void Liveness::taken_in(BlockIndex index, std::vector<RegisterSet>& sets) const {
  const Block& block = graph_.blocks[index];
  State state = ends_[kWhatCallersNeed][index];
  sets.resize(block.end - block.first);
  for (StepIndex i = block.end; i-- > block.first;) {
    step_back(program_.steps[i], state);
    sets[i - block.first] = state.live;
  }
  for (StepIndex i = block.first; i < block.end; ++i) {
    RegisterSet& taken = sets[i - block.first];
    taken |= program_.reserved;
    for (const Access& access : program_.accesses_of(program_.steps[i]))
      taken.insert(access.first, access.count);
    // Nothing can go between two that issue together.
    if (i != block.first && program_.steps[i - 1].cycles == 0)
      sets[i - 1 - block.first] = taken |= sets[i - 1 - block.first];
  }
}

}  // namespace unkern::analysis
