// All that the learner knows about NVIDIA's instructions in advance.
#pragma once

#include "learn/oracle.h"
#include "learn/region.h"

namespace unkern::learn {

Family nvidia_family(std::string arch, std::string oracle);

/// Asks what each form of one opcode does with its barriers and tag bits, and notes it in its
/// traits.
void learn_control_traits(const Family& family, Oracle& oracle, std::vector<isa::FormSpec>& forms);

}  // namespace unkern::learn
