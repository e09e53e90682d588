// A listing is printed from one file and may be put into another. These blame one that assumes of
// its new place what is not so.
#pragma once

#include "ir/installer.h"
#include "target/nvidia/listing/kernel_info.h"

namespace unkern::nvidia {

/// For the last kernel of a listing with no `.end`, if it lacks what would have come last.
[[noreturn]] void blame_cut(const ir::Function& listed, std::string_view lost);

/// Blames NVIDIA code that looks for its parameters where another architecture has them.
void check_abi(const ir::Function& listed, unsigned sm);

/// Blames a function that was printed from a kernel with other parameters or constants than `old`
/// has. `fresh` is what it was assembled to.
void check_stale(const ir::Function& listed, ir::Placed old, ir::Placed fresh);

/// Whether two cubins' constant banks hold the same, code addresses aside.
bool have_same_constants(const Module& old, const Module& fresh, const Table& table);

}  // namespace unkern::nvidia
