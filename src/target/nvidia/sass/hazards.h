// What is wrong with the control codes of NVIDIA code.
#pragma once

#include "analysis/findings.h"
#include "target/nvidia/sass/effects.h"

namespace unkern::sass {

/// A barrier is seen as set only from the second cycle.
inline constexpr unsigned kBarrierLatency = 2;

struct StaleReuse {
  analysis::StepIndex keeper;  // the one with `.reuse`
  analysis::StepIndex writer;
  analysis::StepIndex reader;
  analysis::Access access;
};
std::vector<StaleReuse> find_stale_reuse(const Effects& effects, const Code& code,
                                         const analysis::Program& program,
                                         const analysis::Graph& graph);

Word reuse_bit(const Generation& generation, char slot);

/// Whether the step after this one waits on a barrier that it signals.
bool is_awaited_at_once(const analysis::Program& program, analysis::StepIndex index);

analysis::Verdict find_hazards(Effects& effects, const Code& code, const analysis::Program& program,
                               const analysis::Graph& graph, const analysis::Namer& name);

}  // namespace unkern::sass
