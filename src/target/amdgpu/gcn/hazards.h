// The waits that AMD code lacks: on counters, and the wait states that the ISA manuals ask for
// before gfx10.
#pragma once

#include "ir/findings.h"
#include "target/amdgpu/gcn/lifter.h"

namespace unkern::gcn {

ir::Verdict find_hazards(const Lifter& lifter, const ir::Function& function,
                         const ir::Inquiry& inquiry);

/// The lines to put before each instruction, by its offset, so that none is left.
std::map<std::uint64_t, std::vector<std::string>> find_missing_lines(const Lifter& lifter,
                                                                     ir::Function function);

}  // namespace unkern::gcn
