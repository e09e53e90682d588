// cuobjdump up to CUDA 5 spelled some operands in other ways, and asm2bin takes those.
#pragma once

#include <string>
#include <vector>

#include "target/nvidia/isa/encoder.h"

namespace unkern::sass {

/// What an instruction that does not assemble may mean in today's text, the likeliest first.
std::vector<std::string> newer_spellings(const isa::Table& table, std::string_view text);

}  // namespace unkern::sass
