#pragma once

#include <unkern/learn.h>

#include "target/amdgpu/gcn/spec.h"
#include "tools/learn/amdgpu/llvm.h"

namespace unkern::gcn::learn {

struct LearnedTable {
  TableSpec table;
  std::vector<std::string> unexplained;  // forms that were given up, so that they print raw
};

/// Learns every opcode of every format, for each wave size, and examines the result.
LearnedTable learn_table(const Processor& processor, Oracle& oracle);

/// unkern::learn_table for one of AMD's processors.
LearnReport learn_into(const Processor& processor, const LearnOptions& options,
                       const std::filesystem::path& output);

}  // namespace unkern::gcn::learn
