// What `cfg` and `check` make of a lifted function.
#pragma once

#include <unkern/analysis.h>

#include "ir/target.h"

namespace unkern::inspect {

/// A kernel's blocks, without the padding behind the last one that runs.
std::span<const ir::Block> shown_blocks(const ir::Function& function);

std::uint32_t start_of(const ir::Function& function, ir::BlockIndex block);
std::uint32_t end_of(const ir::Function& function, ir::BlockIndex block);

/// For a reader, with messages that speak of offsets.
ir::Verdict find_hazards(const ir::Function& function, bool lists_unchecked = false);

std::vector<Finding> place_findings(const Kernel& kernel, const ir::Function& function,
                                    std::vector<ir::Finding>&& found);

}  // namespace unkern::inspect
