// Matrices of 8 rows by 16 bytes, between shared memory and the register that a warp holds them in.

#pragma once

#include <cstring>

#include "target/nvidia/execute/warp.h"

namespace unkern::execute {

inline constexpr u32 kMatrixRowSize = 16;

/// From the pointers to its eight rows.
inline Row load_matrix(u8* const* rows) {
  Row matrix;
  for (unsigned i = 0; i < 8; ++i) std::memcpy(&matrix[4 * i], rows[i], kMatrixRowSize);
  return matrix;
}

/// As 8 by 8 elements of 16 bits.
inline Row transposed(const Row& matrix) {
  using Line [[gnu::vector_size(kMatrixRowSize)]] = u16;
  struct Lines {
    Line at[8];
  };
  auto lines = std::bit_cast<Lines>(matrix);
  for (unsigned round = 0; round < 3; ++round) {
    const Lines old = lines;
    for (unsigned i = 0; i < 4; ++i) {
      lines.at[2 * i] = __builtin_shufflevector(old.at[i], old.at[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      lines.at[2 * i + 1] =
          __builtin_shufflevector(old.at[i], old.at[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  return std::bit_cast<Row>(lines);
}

inline void require_whole_warp(Mask mask) {
  if (mask != kAllLanes)
    trap(Cause::kIllegal, first_lane(mask), "comes without lane ", first_lane(~mask),
         " to an instruction that needs its whole warp");
}

}  // namespace unkern::execute
