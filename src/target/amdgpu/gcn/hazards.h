// The waits that AMD code lacks: on counters, and the wait states that the ISA manuals ask for
// before gfx10.
#pragma once

#include "analysis/findings.h"
#include "target/amdgpu/gcn/effects.h"

namespace unkern::gcn {

analysis::Verdict find_hazards(const Effects& effects, const analysis::Program& program,
                               const analysis::Graph& graph, const analysis::Namer& name);

/// The lines to put before each instruction, by its offset, so that none is left.
std::map<std::uint64_t, std::vector<std::string>> find_missing_lines(
    const Effects& effects, const analysis::Program& program, const analysis::Graph& graph);

}  // namespace unkern::gcn
