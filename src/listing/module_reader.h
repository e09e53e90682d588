#pragma once

#include "listing/draft.h"

namespace unkern::listing {

/// The inverse of write_skeleton. `lines` begin with the `.module` line.
Skeleton read_skeleton(std::string_view lines, Faults& faults);

/// Blames a skeleton whose last section has fewer bytes than its header says.
void check_last_section(const Skeleton& skeleton);

}  // namespace unkern::listing
