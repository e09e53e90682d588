// Products of matrices of small integers and of bits. They are exact until C is added.

#include "target/nvidia/execute/products.h"

namespace unkern::execute {
namespace {

/// A row of a tile's dot products: those of the even columns, and then those of the odd.
using Dots = std::array<s32, 8>;

/// A row's or a column's word, from slabs that are `stride` registers apart.
u32 word_of(const Row* slabs, unsigned stride, unsigned line, unsigned index) {
  return slabs[index / 4 * stride][4 * line + index % 4];
}

constexpr unsigned column_at(unsigned place) { return place % 4 * 2 + place / 4; }

/// The elements of the slabs' words, as floats. No dot product needs more bits than those have.
class Elements {
 public:
  Elements(const Row* slabs, unsigned count, unsigned bits, bool is_signed) : parts_(32 / bits) {
    const s32 sign = is_signed ? 1 << (bits - 1) : 0;
    for (unsigned i = 0; i < count * parts_; ++i) {
      const unsigned shift = i % parts_ * bits;
      const auto element = [&](u32 word) {
        return static_cast<float>((static_cast<s32>(word >> shift & ((1U << bits) - 1)) ^ sign) -
                                  sign);
      };
      values_[i] = each(element, slabs[i / parts_]);
    }
  }

  unsigned parts() const { return parts_; }
  const float* of(unsigned slab, unsigned part) const {
    return values_[slab * parts_ + part].data();
  }

 private:
  unsigned parts_;
  std::array<Lanes<float>, 2 * kMostSlabs * 8> values_;
};

void multiply_numbers(const Matrices& m, const Elements& a, const Elements& b, Dots* dots) {
  using Floats [[gnu::vector_size(16)]] = float;
  Floats sums[16][2] = {};
  for (unsigned slab = 0; slab < m.slabs; ++slab) {
    for (unsigned part = 0; part < b.parts(); ++part) {
      const float* words = b.of(slab, part);
      Floats columns[2][4];
      for (unsigned i = 0; i < 8; ++i) {
        const float* first = words + i;
        columns[i / 4][i % 4] = Floats{first[0], first[8], first[16], first[24]};
      }
      for (unsigned row = 0; row < 8 * m.halves; ++row) {
        const float* own = a.of(slab * m.halves + row / 8, part) + row % 8 * 4;
        for (unsigned odd = 0; odd < 2; ++odd) {
          const Floats* others = columns[odd];
          sums[row][odd] +=
              own[0] * others[0] + own[1] * others[1] + own[2] * others[2] + own[3] * others[3];
        }
      }
    }
  }
  for (unsigned row = 0; row < 16; ++row) {
    for (unsigned i = 0; i < 8; ++i) dots[row][i] = static_cast<s32>(sums[row][i / 4][i % 4]);
  }
}

void multiply_bits(const Matrices& m, const Row* b, bool counts_differences, Dots* dots) {
  for (unsigned i = 0; i < 8 * 8 * m.halves; ++i) {
    const unsigned row = i / 8;
    s32 count = 0;
    for (unsigned k = 0; k < 4 * m.slabs; ++k) {
      const u32 own = word_of(m.a + row / 8, m.halves, row % 8, k);
      const u32 other = word_of(b, 1, column_at(i % 8), k);
      count += std::popcount(counts_differences ? own ^ other : own & other);
    }
    dots[row][i % 8] = count;
  }
}

void add(const Matrices& m, unsigned tile, const Dots* dots, bool saturates) {
  for (unsigned i = 0; i < 8 * 2 * m.halves; ++i) {
    const unsigned row = i / 2;
    u32* sums = &m.sums[4 * tile + row / 8 * 2 + i % 2][row % 8 * 4];
    for (unsigned n = 0; n < 4; ++n) {
      const s64 exact = s64{static_cast<s32>(sums[n])} + dots[row][i % 2 * 4 + n];
      sums[n] = saturates ? std::clamp<s64>(exact, INT32_MIN, INT32_MAX) : exact;
    }
  }
}

}  // namespace

void IntegerProduct::operator()(const Matrices& matrices) const {
  const Matrices& m = matrices;
  const Elements a(m.a, bits != 1 ? m.halves * m.slabs : 0, bits, is_a_signed);
  for (unsigned tile = 0; tile < m.tiles; ++tile) {
    const Row* b = m.b + tile * m.slabs;
    std::array<Dots, 16> dots;
    if (bits != 1) {
      multiply_numbers(m, a, Elements(b, m.slabs, bits, is_b_signed), dots.data());
    } else {
      multiply_bits(m, b, counts_differences, dots.data());
    }
    add(m, tile, dots.data(), saturates);
  }
}

}  // namespace unkern::execute
