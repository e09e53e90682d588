#pragma once

#include "target/amdgpu/gcn/spec.h"
#include "tools/learn/amdgpu/llvm.h"

namespace unkern::gcn::learn {

struct LearnedTable {
  TableSpec table;
  std::vector<std::string> unexplained;  // forms that were given up, so that they print raw
};

/// Learns every opcode of every format, for each wave size, and examines the result.
LearnedTable learn_table(const Processor& processor, Oracle& oracle);

/// Joins the tables of the two syntaxes. A form that only one of them has is marked so.
void add_true16(LearnedTable true16, LearnedTable& fake16);

}  // namespace unkern::gcn::learn
