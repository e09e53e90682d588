// All that the learner knows about NVIDIA's instructions in advance.
#pragma once

#include <filesystem>

#include "tools/learn/nvidia/oracle.h"
#include "tools/learn/nvidia/region.h"

namespace unkern::learn {

/// Throws Error for what is no NVIDIA architecture.
Family nvidia_family(std::string arch, std::string oracle);

/// Throws Error if the table is of another generation.
isa::TableSpec read_table_of(const Family& family, const std::filesystem::path& path);

/// Asks what each form of one opcode does with its scoreboards and tag bits, and notes it in its
/// traits.
void learn_control_traits(const Family& family, Oracle& oracle, std::vector<isa::FormSpec>& forms);

}  // namespace unkern::learn
