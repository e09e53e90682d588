#pragma once

#include "target/amdgpu/code_object/scalar_code.h"

namespace unkern::amdgpu {

/// Follows the result of the s_getpc_b64 at each of the `counters`. `found` has the function's
/// branches, and gains the literals, the addresses, the jumps that take one at once, and the
/// doubts.
void find_sums(const ScalarCode& code, std::span<const std::uint64_t> counters, References& found);

}  // namespace unkern::amdgpu
