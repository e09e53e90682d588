// The dependences through registers whose ends lie within a few cycles of each other.
#pragma once

#include <functional>

#include "analysis/blocks.h"

namespace unkern::analysis {

struct Dependence {
  Index producer;
  Index consumer;
  const Access* earlier;
  const Access* later;  // null where the consumer, or what follows it, may touch anything
  unsigned distance;    // in cycles, by the quickest path
  bool is_straight;     // within one block, with no wait and no other write between them
  bool is_forward;      // within one block
  bool passes_open;     // either, or an instruction between them, is open
  bool is_excluded;     // they have opposite guards
};

/// For how many cycles an access of the instruction is of interest.
using Horizon = std::function<unsigned(const Instruction&, const Access&)>;

/// By producer. At least one of the two accesses writes, and the earlier is timed.
void for_each_dependence(const Function& function, const Horizon& horizon,
                         const std::function<void(const Dependence&)>& visit);

}  // namespace unkern::analysis
