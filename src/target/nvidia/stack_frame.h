// Where NVIDIA code spills to: a thread's stack, which grows down from R1.

#pragma once

#include "ir/register_rules.h"

namespace unkern::nvidia {

std::unique_ptr<ir::Frame> make_stack_frame(unsigned sm, const ir::Function& function,
                                            bool is_entry);

}  // namespace unkern::nvidia
