// The 128 bytes of a tensor map.

#pragma once

#include <unkern/tensor_map.h>

#include <span>

#include "target/nvidia/execute/lanes.h"

namespace unkern::execute {

inline constexpr u32 kTensorMapSize = 128;
inline constexpr unsigned kMostDimensions = 5;

u32 size_of(TensorMap::Type type);

/// Throws Error, with what is wrong with it.
TensorMap decode_tensor_map(std::span<const u8, kTensorMapSize> bytes);

}  // namespace unkern::execute
