#pragma once

#include "ir/installer.h"

namespace unkern::target {

/// The inverse of write_skeleton. `lines` begin with the `.module` line.
ir::Skeleton read_skeleton(std::string_view lines, Faults& faults);

/// Blames a skeleton whose last section has fewer bytes than its header says.
void check_last_section(const ir::Skeleton& skeleton);

}  // namespace unkern::target
