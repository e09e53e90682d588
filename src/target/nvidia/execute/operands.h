// Operands once they are decoded: each is a place among a warp's rows or predicates.
//
// Uniform registers are rows too, with one value in all lanes, and so are immediates and constants.
// That lets one meaning serve every form of an instruction, and its uniform twin.

#pragma once

#include "target/nvidia/execute/lanes.h"

namespace unkern::execute {

/// Where each kind of register starts among a warp's rows.
enum RowIndex : u32 {
  kUniformRows = 0,
  kBarrierRows = 80,    // B0 to B15
  kCounterRows = 96,    // Rpc
  kCollectiveRow = 98,  // where each lane goes on after ENDCOLLECTIVE
  kDiscardRows = 100,   // what is written to RZ
  kGeneralRows = 108,
};
inline constexpr unsigned kWidestOperand = kGeneralRows - kDiscardRows;

enum PredicateIndex : u8 {
  kTrue = 7,
  kUniformPredicates = 8,
  kDiscardedPredicate = 16,
  kPredicateCount,
};

/// A source. One of 8 bytes, or one that a meaning takes as several, has consecutive rows.
template <typename T = u32>
struct In {
  u32 row = 0;
  bool is_constant = false;

  In operator+(unsigned rows) const { return {row + rows, is_constant}; }
};

/// A source with `|x|`, `-x` or `~x`, as masks for its top 32 bits.
template <typename T>
struct Signed {
  In<T> source;
  u32 keep = ~0U;
  u32 flip = 0;

  bool is_plain() const { return keep == ~0U && flip == 0; }
};

struct Out {
  u32 row = kDiscardRows;
  Mask widen = 0;  // all lanes, for a uniform register

  Out operator+(unsigned rows) const { return {row + rows, widen}; }
  bool is_discarded() const { return row == kDiscardRows; }
};

struct Predicate {
  u8 index = kTrue;
  bool is_negated = false;

  bool is_always(bool value) const { return index == kTrue && is_negated != value; }
};

struct PredicateOut {
  u8 index = kDiscardedPredicate;

  bool is_discarded() const { return index == kDiscardedPredicate; }
};

/// `[R2.X4+UR4+0x10]`
struct Address {
  In<> base;
  In<> uniform;
  s32 offset = 0;
  u8 shift = 0;
  bool has_wide_base = false;
  bool has_wide_uniform = false;
};

template <typename T>
struct View {
  const Row* rows;

  T operator[](unsigned lane) const {
    if constexpr (sizeof(T) == 8) {
      return std::bit_cast<T>(u64{rows[1][lane]} << 32 | rows[0][lane]);
    } else {
      return std::bit_cast<T>(rows[0][lane]);
    }
  }
};

template <typename T>
struct SignedView {
  const Row* rows;
  u32 keep;
  u32 flip;

  T operator[](unsigned lane) const {
    if constexpr (sizeof(T) == 8) {
      const u32 low = rows[0][lane] ^ (std::is_integral_v<T> ? flip : 0);
      return std::bit_cast<T>(u64{(rows[1][lane] & keep) ^ flip} << 32 | low);
    } else {
      return std::bit_cast<T>((rows[0][lane] & keep) ^ flip);
    }
  }
};

}  // namespace unkern::execute
