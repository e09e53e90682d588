// What may still be under way where a statement starts. `check` sees that a scoreboard is waited
// for before its registers are used; but such a wait may also be what orders a load before a fence,
// or a fence before a load.
#pragma once

#include "ir/semantics.h"

namespace unkern::sass {

/// Sets Statement::unfinished.
void find_unfinished(const ir::Function& function, ir::Semantics& semantics);

}  // namespace unkern::sass
