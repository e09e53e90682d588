// Labels and names follow the code. These deal with the addresses that a listing gives in any other
// way: as numbers, or by arithmetic that is not understood.
#pragma once

#include "target/amdgpu/code_object/relink.h"
#include "target/amdgpu/install/edit.h"

namespace unkern::amdgpu {

/// Blames one that the edit makes wrong, and adds to the listing's risks one that it may. Tells
/// `code`, which has its map, of those that lead out of the function.
void check_edited_addresses(const Edit& edit, NewCode& code);

/// The latter alone, for a function that is unedited while others move.
void keep_addresses(const Edit& edit, NewCode& code, std::vector<Fault>& notes);

}  // namespace unkern::amdgpu
