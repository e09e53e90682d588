// Products of matrices of small integers and of bits. They are exact until the sum is added.

#include "target/nvidia/execute/products.h"

namespace unkern::execute {
namespace {

constexpr unsigned kMostWords = 4 * kMostSlabs;

/// A row of A or a column of B.
class Line {
 public:
  /// Its slabs are `stride` registers apart.
  Line(const Row* slabs, unsigned stride, unsigned count, unsigned index, unsigned bits,
       bool is_signed)
      : words_(4 * count), size_(bits == 1 ? 0 : words_ * 32 / bits) {
    for (unsigned i = 0; i < words_; ++i) packed_[i] = slabs[i / 4 * stride][4 * index + i % 4];
    // The order along K does not matter, as long as both sides have the same.
    const u32 sign = is_signed ? 1U << (bits - 1) : 0;
    for (unsigned at = 0, shift = 0; at < size_; at += words_, shift += bits) {
      for (unsigned i = 0; i < words_; ++i)
        elements_[at + i] =
            static_cast<s16>(((packed_[i] >> shift & ((1U << bits) - 1)) ^ sign) - sign);
    }
  }

  s32 times(const Line& other) const {
    s32 sum = 0;
    for (unsigned at = 0; at < size_; at += 16) {
      const s16* own = &elements_[at];
      const s16* others = &other.elements_[at];
#pragma GCC unroll 1
      for (unsigned i = 0; i < 16; ++i) sum += own[i] * others[i];
    }
    return sum;
  }

  s32 count(const Line& other, bool differences) const {
    s32 sum = 0;
    for (unsigned i = 0; i < words_; ++i)
      sum += std::popcount(differences ? packed_[i] ^ other.packed_[i]
                                       : packed_[i] & other.packed_[i]);
    return sum;
  }

 private:
  unsigned words_;
  unsigned size_;
  std::array<u32, kMostWords> packed_;
  std::array<s16, 8 * kMostWords> elements_;
};

u32 add(u32 sum, s32 more, bool saturates) {
  const s64 exact = s64{static_cast<s32>(sum)} + more;
  return saturates ? std::clamp<s64>(exact, INT32_MIN, INT32_MAX) : exact;
}

}  // namespace

void IntegerProduct::operator()(const Matrices& m) const {
  std::array<std::optional<Line>, 16> rows;
  for (unsigned row = 0; row < 8 * m.halves; ++row)
    rows[row].emplace(m.a + row / 8, m.halves, m.slabs, row % 8, bits, is_a_signed);
  for (unsigned n = 0; n < 8 * m.tiles; ++n) {
    const Line column(m.b + n / 8 * m.slabs, 1, m.slabs, n % 8, bits, is_b_signed);
    for (unsigned row = 0; row < 8 * m.halves; ++row) {
      u32& sum = m.sums[n / 8 * 4 + row / 8 * 2 + n % 2][row % 8 * 4 + n % 8 / 2];
      sum = add(sum,
                bits == 1 ? rows[row]->count(column, counts_differences) : rows[row]->times(column),
                saturates);
    }
  }
}

}  // namespace unkern::execute
