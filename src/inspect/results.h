// What `cfg` and `check` make of an analysis.
#pragma once

#include <unkern/analysis.h>

#include "listing/analyser.h"

namespace unkern::inspect {

/// A kernel's blocks, without the padding behind the last one that runs.
std::span<const analysis::Block> shown_blocks(const analysis::Graph& graph);

std::uint32_t start_of(const listing::Analysis& analysis, analysis::BlockIndex block);
std::uint32_t end_of(const listing::Analysis& analysis, analysis::BlockIndex block);

std::vector<Finding> place_findings(const Kernel& kernel, const listing::Analysis& analysis,
                                    std::vector<analysis::Finding>&& found);

}  // namespace unkern::inspect
