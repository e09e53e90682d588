// Hand-written code returns a fixed distance behind an LEPC, so nothing may come between that and
// its call. No label can mend this, since all callers of a function share the one distance.
#pragma once

#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/sass/roles.h"

namespace unkern::nvidia {

/// The function's words, with the NOPs that an edit has put between an LEPC and its call before
/// both. Empty if there are none.
std::optional<std::vector<isa::Word>> rejoin_calls(const ir::Function& listed, sass::Roles& roles,
                                                   std::vector<Fault>& notes);

/// Blames a call that would not return behind itself, and that `rejoin_calls` cannot mend.
void check_counted_returns(const ir::Function& listed, sass::Roles& roles, bool allow_hazards);

}  // namespace unkern::nvidia
