// The arithmetic of matrix products, for a warp's instructions and for a warpgroup's.
//
// Every shape is made of *slabs*: 8 rows of A, or 8 columns of B, by 16 bytes along K. One register
// holds a slab, with four lanes to each row. So does a core matrix in shared memory.

#pragma once

#include <variant>

#include "target/nvidia/execute/decoder.h"
#include "target/nvidia/execute/minifloat.h"

namespace unkern::execute {

inline constexpr unsigned kSlabBits = 128;
inline constexpr unsigned kMostSlabs = 4;

/// 16 rows of A, and some *tiles* of 8 columns of B and of the result.
struct Matrices {
  const Row* a;  // for each slab along K, rows 0 to 7 and then 8 to 15
  const Row* b;  // for each tile, its slabs
  Row* sums;     // for each tile, the registers of C, which become those of D
  unsigned slabs;
  unsigned tiles = 1;
  unsigned halves = 2;  // 1 for the integer shapes that have only 8 rows
};

struct FloatElement {
  Format format;
  u8 bits;          // that it takes up
  u8 position = 0;  // of the number's lowest bit among those
};

/// Each row of A and column of B has a byte for each of `count` equal parts along K.
struct Scales {
  unsigned count;
  bool are_powers;  // of two, rather than E4M3 with no sign
  std::array<u32, 16> a;
  std::array<u32, 8> b;
};

/// A tensor core adds several exact products and the sum so far in one step. It aligns them to the
/// greatest exponent, and cuts each off toward zero. Then it cuts their sum off to a float, or
/// rounds it to the nearest half.
struct FloatProduct {
  FloatElement a;
  FloatElement b;
  bool has_half_sums;
  u8 slabs_per_step;
  u8 aligned_bits;    // that each term keeps below the greatest exponent
  u8 sum_bits;        // of a float's fraction, that a step's sum keeps
  u8 least_exponent;  // negated: terms are never aligned to a smaller one

  void operator()(const Matrices& matrices) const;
  /// The same bits for one tile, a term at a time. Only this way takes scales.
  void multiply_plainly(const Matrices& m, unsigned tile, const Scales* scales = nullptr) const;
};

struct IntegerProduct {
  u8 bits;
  bool is_a_signed = false;
  bool is_b_signed = false;
  bool saturates = false;
  bool counts_differences = false;  // of single bits, rather than where both are set

  void operator()(const Matrices& matrices) const;
};

/// What an instruction's mnemonic and types say.
struct Product {
  std::variant<FloatProduct, IntegerProduct> arithmetic;
  unsigned bits;      // of an element of A or B
  unsigned sum_rows;  // registers for each tile
  /// For Worker::note, where no measurement says how the architecture rounds.
  std::optional<unsigned> approximation;

  void operator()(Warp& warp, const Matrices& matrices) const;
};

/// It leaves the modifier that gives the shape.
Product take_product(Decoder& d);

}  // namespace unkern::execute
