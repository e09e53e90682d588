// Slips in edited code that assemble, and then do not do what was meant.
#pragma once

#include "listing/draft.h"
#include "sass/anatomy.h"

namespace unkern::edit {

/// Blames a branch to no instruction, and notes a line that a call returns past.
void check_branches(const listing::KernelDraft& draft, sass::Roles& roles,
                    std::vector<base::Fault>& notes);

}  // namespace unkern::edit
