// What a module listing has only for AMD's legacy containers.
#pragma once

#include "listing/draft.h"
#include "listing/kernel_writer.h"

namespace unkern::listing {

/// All of the container but the code of its functions.
void write_legacy_skeleton(const Module& module, TextBuffer& out);

/// A function for no known processor, all in raw words; and the inverse.
Tally write_raw_function(const Kernel& kernel, TextBuffer& out);
void read_raw_function(std::string_view lines, KernelDraft& draft, Faults& faults);

}  // namespace unkern::listing
