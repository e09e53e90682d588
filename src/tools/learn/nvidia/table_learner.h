#pragma once

#include <functional>

#include "tools/learn/nvidia/form_learner.h"
#include "tools/learn/nvidia/samples.h"

namespace unkern::learn {

struct HeadStart {
  /// Its opcodes are kept if they pass an exam, which is much quicker than learning them.
  const isa::TableSpec* neighbour = nullptr;
  /// The opcodes that an interrupted run had finished.
  const isa::TableSpec* finished = nullptr;
};

struct LearnedTable {
  isa::TableSpec table;
  std::vector<isa::Pattern> unexplained;
  std::size_t resumed = 0;  // opcodes
};

/// Called a few times a second with the forms so far, and how many of the opcodes are done.
using Watcher =
    std::function<void(const isa::TableSpec& so_far, std::size_t done, std::size_t opcodes)>;

/// Learns all opcodes at once, a thread each, so that their questions fill large batches.
LearnedTable learn_table(const Family& family, Oracle& oracle, const Samples& samples,
                         HeadStart head, const Watcher& watch);

}  // namespace unkern::learn
