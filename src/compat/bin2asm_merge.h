// A bin2asm listing has a kernel's instructions and nothing else that holds a code address, and its
// text loses bits. So its lines are matched with those of the kernel that it replaces, and take
// over their labels, relocations and hidden bits.
#pragma once

#include <unkern/binary.h>
#include <unkern/table.h>

#include "compat/bin2asm_reader.h"

namespace unkern::compat {

/// The kernel's listing in the source style, with these instructions for its own. Throws Error if
/// it is unclear where a relocation has gone.
std::string merge_bin2asm(const Bin2asmKernel& edited, const Module& module, const Kernel& kernel,
                          const Table& table);

}  // namespace unkern::compat
