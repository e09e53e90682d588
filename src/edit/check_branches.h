// Slips in edited code that assemble, and then do not go where they were meant to.
#pragma once

#include "listing/draft.h"
#include "target/nvidia/sass/anatomy.h"

namespace unkern::edit {

/// Blames an NVIDIA branch to no instruction.
void check_targets(const listing::KernelDraft& draft, sass::Roles& roles);

/// The same for AMD. `old` is the function that the draft replaces, if its code is at hand.
void check_targets(const listing::KernelDraft& draft, const gcn::Decoder& decoder,
                   const amdgpu::FunctionSymbol* old);

/// Blames a line that never runs, since the NVIDIA call before it returns to a label behind it.
void check_returns(const listing::KernelDraft& draft);

/// Blames an NVIDIA call whose return address has become a number that does not lead behind it.
void check_return_addresses(const listing::KernelDraft& draft);

}  // namespace unkern::edit
