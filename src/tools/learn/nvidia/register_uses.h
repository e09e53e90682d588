// Learning what each register operand is used for, and how many registers it stands for.
//
// A probe gives each register field of a form a number far from the others', so the marks that
// start at that number are the field's. Most operands answer alike in all probes. For the rest,
// flips find the bits that matter, and then every value of those bits is tried.
#pragma once

#include "tools/learn/nvidia/oracle.h"
#include "tools/learn/nvidia/region.h"

namespace unkern::learn {

/// Fills in the uses of the forms that have none.
void learn_register_uses(isa::TableSpec& spec, const Family& family, LifeOracle& oracle);

}  // namespace unkern::learn
