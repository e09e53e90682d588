#pragma once

#include "listing/draft.h"
#include "target/nvidia/sass/assembler.h"

namespace unkern::listing {

/// Fills in the draft from the lines that follow its `.kernel` line.
void read_kernel(std::string_view lines, std::uint64_t base, sass::Assembler& assembler,
                 KernelDraft& draft, Faults& faults);

}  // namespace unkern::listing
