// All that the executor implements. Each list is in the file of its name.

#pragma once

#include "target/nvidia/execute/decoder.h"

namespace unkern::execute {

Meanings integer_meanings();
Meanings bit_meanings();
Meanings move_meanings();
Meanings float_meanings();
Meanings approximate_meanings();
Meanings half_meanings();
Meanings conversion_meanings();
Meanings load_meanings();
Meanings atomic_meanings();
Meanings control_meanings();
Meanings barrier_meanings();
Meanings collective_meanings();
Meanings fragment_meanings();
Meanings warp_product_meanings();
Meanings mbarrier_meanings();
Meanings bulk_copy_meanings();
Meanings tensor_copy_meanings();
Meanings warpgroup_product_meanings();

/// Throws NotImplemented.
Operation decode(Decoder& decoder);

/// Each lane goes to its own. Throws Trap.
void jump_to_addresses(Warp& warp, Mask mask, const Lanes<u64>& addresses);

/// A function that the driver supplies, such as `vprintf`; empty if there is none of that name.
std::optional<Action> builtin(std::string_view name, Program& program);

/// Makes operations keep track of what few programs need: the waits for copies, the findings of
/// `check`, and with `counts` their executions.
void add_watches(Program& program, bool counts);

}  // namespace unkern::execute
