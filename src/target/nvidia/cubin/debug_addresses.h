// The code addresses in a cubin's debug sections: line tables, call frames, variable ranges.
#pragma once

#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::nvidia {

/// Where an offset in a kernel's code has gone.
using Mover = std::function<std::uint64_t(std::size_t kernel, std::uint64_t offset)>;

/// Passes every such address through `move`, and rewrites the sections in which one changes. The
/// symbols must still have their old values. Throws Error if a section cannot be read.
void move_debug_addresses(EditableCubin& cubin, const Mover& move);

/// For each kernel, the instructions that debug information and symbols refer to, in order, other
/// than the starts of its functions and its end. Listings label the n-th of them `.Dn`. If a
/// section cannot be read, the kernels are fixed instead.
std::vector<std::vector<std::uint64_t>> find_anchors(EditableCubin& cubin);

}  // namespace unkern::nvidia
