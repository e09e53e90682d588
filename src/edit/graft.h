// A bin2asm listing has a kernel's instructions and nothing else that holds a code address, and its
// text loses bits. So its lines are matched with those of the kernel that it replaces, and take
// over their labels, relocations and hidden bits.
#pragma once

#include <unkern/binary.h>
#include <unkern/table.h>

#include "listing/bin2asm_reader.h"

namespace unkern::edit {

/// The kernel's listing in the source style, with these instructions for its own. Throws Error if
/// it is unclear where a relocation has gone.
std::string graft(const listing::Bin2asmKernel& scion, const Module& module, const Kernel& kernel,
                  const Table& table);

}  // namespace unkern::edit
