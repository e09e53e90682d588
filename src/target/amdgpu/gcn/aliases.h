// The names that instructions had on earlier processors, which llvm-mc still takes.
#pragma once

#include <string_view>

#include "target/amdgpu/gcn/processor.h"

namespace unkern::gcn {

/// What the processor calls that instruction now; empty if it is no such name.
std::string_view present_name(std::string_view legacy, const Processor& processor);

}  // namespace unkern::gcn
