// The matrix products of one warp: PTX's `mma`.

#include "target/nvidia/execute/fragments.h"
#include "target/nvidia/execute/launch.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/products.h"
#include "target/nvidia/execute/rounding.h"

namespace unkern::execute {
namespace {

struct Shape {
  unsigned halves;  // 8 rows each
  unsigned depth;
};

Shape take_shape(Decoder& d) {
  if (const auto small = d.one_of("8816 8832 8864 88128")) return {1, 16U << *small};
  return {2, 4U << d.exactly_one_of("1684 1688 16816 16832 16864 168128 168256")};
}

In<> take_factor(Decoder& d, std::string_view order, unsigned rows) {
  d.suffix_of(order);
  return d.in(rows);
}

Action multiply(Decoder& d) {
  const Shape shape = take_shape(d);
  const Product* product = d.keep(take_product(d));
  const unsigned slabs = shape.depth * product->bits / kSlabBits;
  d.require((slabs == 1 || slabs == 2) &&
            (shape.halves == 2 || std::holds_alternative<IntegerProduct>(product->arithmetic)));
  const unsigned sum_rows = product->sum_rows * shape.halves / 2;
  const Out out = d.out(sum_rows);
  const In<> a = take_factor(d, "ROW", shape.halves * slabs);
  const In<> b = take_factor(d, "COL", slabs);
  const In<> c = d.in(sum_rows);
  return [=](Warp& warp, Mask mask) {
    require_whole_warp(mask);
    std::array<Row, 4> sums;
    for (unsigned i = 0; i < sum_rows; ++i) sums[i] = warp[c].rows[i];
    (*product)(warp, {warp[a].rows, warp[b].rows, sums.data(), slabs, 1, shape.halves});
    for (unsigned i = 0; i < sum_rows; ++i) warp.rows[out.row + i] = sums[i];
  };
}

/// So many doubles in each lane, perhaps with signs.
Signed<double> take_doubles(Decoder& d, unsigned count) {
  d.require(d.next_is(OperandKind::kRegister));
  const In<> all = d.register_in(d.peek().registers[0], 2 * count);
  Signed<double> doubles = d.signed_in<double>();
  doubles.source = {all.row, all.is_constant};
  return doubles;
}

// Each sum is a chain of fused multiply-adds along K.
Action multiply_doubles(Decoder& d) {
  const unsigned shape = std::max(d.exactly_one_of("884 8x8x4 16x8x4 16x8x8 16x8x16"), 1U);
  const unsigned halves = shape == 1 ? 1 : 2;
  const unsigned steps = shape <= 2 ? 1 : 1 << (shape - 2);
  const Out out = d.out(4 * halves);
  const Signed<double> a = take_doubles(d, halves * steps);
  const Signed<double> b = take_doubles(d, steps);
  const Signed<double> c = take_doubles(d, 2 * halves);
  const Action exact = [=](Warp& warp, Mask mask) {
    const auto at = [&](Signed<double> in, unsigned index) {
      in.source = in.source + 2 * index;
      return each([](double same) { return same; }, warp[in]);
    };
    std::array<Lanes<double>, 4> sums;
    for (unsigned i = 0; i < 2 * halves; ++i) sums[i] = at(c, i);
    for (unsigned step = 0; step < steps; ++step) {
      const Lanes<double> columns = at(b, step);
      for (unsigned half = 0; half < halves; ++half) {
        const Lanes<double> rows = at(a, halves * step + half);
        for (unsigned i = 0; i < 2 * 4; ++i) {
          const unsigned odd = i / 4;
          const unsigned k = i % 4;
          for (unsigned lane = 0; lane < kLanes; lane += 4) {
            double* own = &sums[2 * half + odd][lane];
            for (unsigned n = 0; n < 4; ++n)
              own[n] = std::fma(rows[lane + k], columns[8 * n + 4 * odd + k], own[n]);
          }
        }
      }
    }
    for (unsigned i = 0; i < 2 * halves; ++i) warp.set(out + 2 * i, mask, sums[i]);
  };
  return Action::scalar(
      [inner = d.keep(rounded(d, take_rounding(d), exact))](Warp& warp, Mask mask) {
        require_whole_warp(mask);
        (*inner)(warp, mask);
      });
}

constexpr Meaning kMeanings[] = {{"HMMA QMMA IMMA BMMA", multiply}, {"DMMA", multiply_doubles}};

}  // namespace

Meanings warp_product_meanings() { return kMeanings; }

}  // namespace unkern::execute
