/// @file
/// What tells a Device's tensor copies where a tensor lies, as a CUtensorMap does on a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace unkern {

/// The arguments of `cuTensorMapEncodeTiled`. The vectors start with the innermost dimension.
struct TensorMap {
  /// In the order of CUtensorMapDataType.
  enum class Type : std::uint8_t {
    kU8,
    kU16,
    kU32,
    kS32,
    kU64,
    kS64,
    kF16,
    kF32,
    kF64,
    kBf16,
    kF32Ftz,
    kTf32,
    kTf32Ftz,
  };

  Type type = Type::kU8;
  std::uint64_t address = 0;
  std::vector<std::uint64_t> sizes;    ///< in elements
  std::vector<std::uint64_t> strides;  ///< in bytes, of all but the innermost
  std::vector<std::uint32_t> box;      ///< the elements that one copy spans
  std::vector<std::uint32_t> steps;    ///< from one element that is copied to the next
  unsigned swizzle = 0;                ///< 0, 32, 64 or 128 bytes
  bool fills_with_nan = false;         ///< what lies outside the tensor, rather than with zero

  /// The layout is unkern's own, so a GPU cannot use it. Throws Error where a driver would refuse.
  std::array<std::uint8_t, 128> encode() const;
};

}  // namespace unkern
