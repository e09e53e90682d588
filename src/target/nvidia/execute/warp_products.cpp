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

/// C, which counts as zero where a uniform predicate behind it is false.
struct Addend {
  In<> rows;
  unsigned count;
  Predicate is_added;

  Addend(Decoder& d, unsigned size)
      : rows(d.in(size)), count(size), is_added(d.optional_predicate(true)) {}

  /// `multiply` adds to the sums that it is given.
  template <typename Multiply>
  [[gnu::always_inline]] void add_to(Warp& warp, Mask mask, Out out,
                                     const Multiply& multiply) const {
    require_whole_warp(mask);
    std::array<Row, 4> sums;
    const Mask kept = all_if(warp[is_added] != 0);
    for (unsigned i = 0; i < count; ++i)
      sums[i] = each([&](u32 word) { return word & kept; }, warp[rows + i]);
    multiply(sums.data());
    for (unsigned i = 0; i < count; ++i) warp.set(out + i, kAllLanes, sums[i]);
  }
};

// A sparse A has two of each four *units* along K, which are bytes for integers and small floats,
// and otherwise 16 bits. Each has two bits of metadata for its place. The selector says which of a
// row's four lanes bring those.
void spread(const Row* packed, unsigned slabs, unsigned unit, const Row& metadata,
            unsigned selector, Row* dense) {
  const unsigned per_word = 32 / unit;
  for (unsigned i = 0; i < 2 * slabs; ++i) {
    const unsigned slab = i / 2;
    const unsigned half = i % 2;
    const unsigned source =
        unit == 16 ? selector * slabs + slab : (selector * slabs + slab) * 2 + half;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const unsigned first = lane / 4 * 4;
      const u32 places = metadata[first + source] >> (unit == 16 ? 16 * half : 0);
      for (unsigned part = 0; part < per_word; ++part) {
        const unsigned index = lane % 4 * per_word + part;
        const unsigned bit = (index / 2 * 4 + (places >> 2 * index & 3)) * unit;
        dense[(2 * slab + bit / kSlabBits) * 2 + half][first + bit / 32 % 4] |=
            (packed[i][lane] >> part * unit & ((1U << unit) - 1)) << bit % 32;
      }
    }
  }
}

// No measurement says in which steps these add floats.
Action multiply_sparse(Decoder& d) {
  const Shape shape = take_shape(d);
  Product sparse = take_product(d);
  if (std::holds_alternative<FloatProduct>(sparse.arithmetic))
    sparse.approximation = d.approximation(concat(d.mnemonic(), ".SP"));
  const unsigned slabs = shape.depth * sparse.bits / kSlabBits;
  const unsigned unit = sparse.bits >= 16 ? 16 : 8;
  d.require(shape.halves == 2 && (slabs == 2 || slabs == 4));
  const Out out = d.out(sparse.sum_rows);
  const In<> a = take_factor(d, "ROW", slabs);
  const In<> b = take_factor(d, "COL", slabs);
  const Addend c(d, sparse.sum_rows);
  const In<> metadata = d.in();
  const auto selector = static_cast<unsigned>(d.number());
  d.require(selector < unit / 2 / slabs);
  return Action::scalar([=, product = d.keep(sparse)](Warp& warp, Mask mask) {
    std::array<Row, 2 * kMostSlabs> dense{};
    spread(warp[a].rows, slabs / 2, unit, *warp[metadata].rows, selector, dense.data());
    c.add_to(warp, mask, out, [&](Row* sums) {
      (*product)(warp, {dense.data(), warp[b].rows, sums, slabs});
    });
  });
}

// The last operand says which bytes of which of a row's four lanes have the scales: in bits 0 and 1
// A's first byte, in bit 2 its pair of lanes, in bits 3 and 4 B's first byte, and above them its
// lane.
Action multiply_scaled(Decoder& d) {
  const Product* product = d.keep(take_product(d));
  const bool is_packed = product->bits == 4;
  d.require(d.has(is_packed ? "16864" : "16832") && product->sum_rows == 4);
  const bool are_powers = d.exactly_one_of("E8 UE4M3") == 0;
  const unsigned count = !is_packed ? 1 : d.has("4X") ? 4 : 2;
  d.require(are_powers || count == 4);
  const Out out = d.out(4);
  const In<> a = d.in(4);
  const In<> b = d.in(2);
  const Addend c(d, 4);
  const In<> of_a = d.in();
  const In<> of_b = d.in();
  return Action::scalar([=, selectors = d.in()](Warp& warp, Mask mask) {
    const u32 chosen = warp[selectors][0];
    Scales scales{count, are_powers};
    for (unsigned row = 0; row < 16; ++row)
      scales.a[row] = warp[of_a][row % 8 * 4 + (chosen >> 1 & 2) + row / 8] >> 8 * (chosen & 3);
    for (unsigned n = 0; n < 8; ++n)
      scales.b[n] = warp[of_b][4 * n + (chosen >> 5 & 3)] >> (chosen & 24);
    if (product->approximation) warp.worker.note(*product->approximation);
    c.add_to(warp, mask, out, [&](Row* sums) {
      std::get<FloatProduct>(product->arithmetic)
          .multiply_plainly({warp[a].rows, warp[b].rows, sums, 2}, 0, &scales);
    });
  });
}

/// Where an element of one of Volta's four products of 8 by 8 by 4 lies. Each has eight lanes.
struct Octet {
  unsigned number;

  unsigned lane(unsigned member) const { return 4 * number + member % 4 + member / 4 * 16; }

  /// As a slab whose second half is zero. `is_along_k` says that a lane has one line's four
  /// elements.
  Row slab(const Row* rows, bool is_along_k) const {
    Row lines{};
    for (unsigned line = 0; line < 8; ++line) {
      for (unsigned k = 0; k < 4; ++k) {
        const unsigned index = is_along_k ? k : line % 4;
        const u32 word = rows[index / 2][lane(is_along_k ? line : line / 4 * 4 + k)];
        lines[4 * line + k / 2] |= (word >> index % 2 * 16 & 0xffff) << k % 2 * 16;
      }
    }
    return lines;
  }

  /// Where a Product has what a member has in that register of its sums.
  static u32& sum(std::array<Row, 4>& sums, unsigned member, unsigned index, bool are_halves) {
    if (are_halves) return sums[0][4 * member + index];
    const unsigned row = (member & 5) + (index & 2);
    return sums[index % 2][4 * row + ((index & 4) + (member & 2)) / 2];
  }
};

// Turing has kept these, with Volta's rounding. Each step makes two registers of the result.
Action multiply_in_octets(Decoder& d) {
  const bool has_half_sums = d.exactly_one_of("F32 F16") == 1;
  d.require(d.has(has_half_sums ? "F16" : "F32"));
  const unsigned step = d.exactly_one_of(has_half_sums ? "STEP0 STEP1" : "STEP0 STEP1 STEP2 STEP3");
  const FloatProduct product{{kHalf, 16},
                             {kHalf, 16},
                             has_half_sums,
                             1,
                             23,
                             23,
                             static_cast<u8>(has_half_sums ? 19 : 131)};
  const Out out = d.out(2);
  const bool is_a_along_k = d.suffix_of("ROW COL") == 0U;
  const In<> a = d.in(2);
  const bool is_b_along_k = d.suffix_of("ROW COL") == 1U;
  const In<> b = d.in(2);
  return Action::scalar([=, c = d.in(2)](Warp& warp, Mask mask) {
    require_whole_warp(mask);
    std::array<Row, 2> results;
    for (Octet octet{0}; octet.number < 4; ++octet.number) {
      const std::array<Row, 3> factors = {octet.slab(warp[a].rows, is_a_along_k), Row{},
                                          octet.slab(warp[b].rows, is_b_along_k)};
      std::array<Row, 4> sums{};
      const auto sum = [&](unsigned i) -> u32& {
        return Octet::sum(sums, i / 2, 2 * step + i % 2, has_half_sums);
      };
      for (unsigned i = 0; i < 16; ++i) sum(i) = warp[c + i % 2][octet.lane(i / 2)];
      product({factors.data(), &factors[2], sums.data(), 1});
      for (unsigned i = 0; i < 16; ++i) results[i % 2][octet.lane(i / 2)] = sum(i);
    }
    std::ranges::copy(results, warp.rows + out.row);
  });
}

Action multiply(Decoder& d) {
  if (d.mnemonic() == "OMMA" || d.mnemonic() == "QMMA") {
    if (d.has("SF")) return multiply_scaled(d);
    d.require(d.mnemonic() == "QMMA");
  }
  if (d.has("SP")) return multiply_sparse(d);
  if (d.mnemonic() == "HMMA" && d.has("884")) return multiply_in_octets(d);
  const Shape shape = take_shape(d);
  const Product* product = d.keep(take_product(d));
  const unsigned slabs = shape.depth * product->bits / kSlabBits;
  d.require((slabs == 1 || slabs == 2) &&
            (shape.halves == 2 || std::holds_alternative<IntegerProduct>(product->arithmetic)));
  const unsigned sum_rows = product->sum_rows * shape.halves / 2;
  const Out out = d.out(sum_rows);
  const In<> a = take_factor(d, "ROW", shape.halves * slabs);
  const In<> b = take_factor(d, "COL", slabs);
  const Addend c(d, sum_rows);
  return [=](Warp& warp, Mask mask) {
    c.add_to(warp, mask, out, [&](Row* sums) {
      (*product)(warp, {warp[a].rows, warp[b].rows, sums, slabs, 1, shape.halves});
    });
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
  const Predicate is_added = d.optional_predicate(true);
  const Action exact = [=](Warp& warp, Mask mask) {
    const auto at = [&](Signed<double> in, unsigned index) {
      in.source = in.source + 2 * index;
      return each([](double same) { return same; }, warp[in]);
    };
    std::array<Lanes<double>, 4> sums;
    for (unsigned i = 0; i < 2 * halves; ++i)
      sums[i] = warp[is_added] != 0 ? at(c, i) : Lanes<double>{};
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

constexpr Meaning kMeanings[] = {{"HMMA QMMA OMMA IMMA BMMA", multiply},
                                 {"DMMA", multiply_doubles}};

}  // namespace

Meanings warp_product_meanings() { return kMeanings; }

}  // namespace unkern::execute
