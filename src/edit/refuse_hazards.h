#pragma once

#include "listing/analyser.h"

namespace unkern::edit {

/// Adds a fault for each hazard in the kernel, on the line that comes too early.
void refuse_hazards(listing::Analyser& analyser, const listing::KernelDraft& draft,
                    const base::Source& source, base::Faults& faults);

}  // namespace unkern::edit
