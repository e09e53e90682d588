#pragma once

#include <unkern/binary.h>

#include "support/text_buffer.h"

namespace unkern::nvidia {

/// All of a cubin but its kernels: the headers, the symbols, and the sections that no kernel's
/// lines stand for.
void write_skeleton(const Module& module, TextBuffer& out);

}  // namespace unkern::nvidia
