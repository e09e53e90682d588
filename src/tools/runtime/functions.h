// A kernel's attributes, and what follows from them for its launches.
#pragma once

#include "tools/runtime/modules.h"

namespace unkern::runtime {

int attribute_of(Function& function, FunctionAttribute attribute);

/// The size of cluster that the kernel declares or that the program has set for it, if any.
std::optional<Extent> cluster_of(Function& function);
unsigned largest_cluster(Function& function);

/// How many such blocks a processor holds at once.
unsigned resident_blocks(Function& function, std::uint64_t threads, std::size_t dynamic_shared);

}  // namespace unkern::runtime
