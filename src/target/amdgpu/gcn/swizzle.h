// The offset of ds_swizzle_b32, which says which lane each lane reads.
#pragma once

#include "target/amdgpu/gcn/notation.h"

namespace unkern::gcn {

/// Rotation, and the FFT pattern with it, came with gfx9.
char* write_swizzle(char* out, std::uint32_t value, bool has_rotation);
std::optional<std::uint32_t> read_swizzle(Call call, bool has_rotation);

}  // namespace unkern::gcn
