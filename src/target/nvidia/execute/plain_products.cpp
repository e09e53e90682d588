// The definition of a product of matrices of floats, a term at a time. Doubles hold all exactly.

#include "target/nvidia/execute/products.h"

namespace unkern::execute {
namespace {

struct Number {
  double value;
  int exponent;  // that of a subnormal is the format's least
};

// The exponent of a zero. It is below any other, also with others added to it.
constexpr int kOfZero = -10000;

Number number_of(Format format, u32 bits) {
  const u32 magnitude = bits & (format.sign() - 1);
  const auto biased = static_cast<int>(std::max(magnitude >> format.fraction_bits, 1U));
  return {decode_float(format, bits),
          magnitude == 0 ? kOfZero : biased - 1 + format.least_exponent()};
}

Number operator*(Number a, Number b) { return {a.value * b.value, a.exponent + b.exponent}; }

using Line = std::array<Number, kMostSlabs * kSlabBits / 8>;

Line line_of(FloatElement element, const Row* slabs, unsigned stride, unsigned count,
             unsigned index) {
  Line line;
  for (unsigned bit = 0; bit < count * kSlabBits; bit += element.bits) {
    const u32 word = slabs[bit / kSlabBits * stride][4 * index + bit / 32 % 4];
    line[bit / element.bits] = number_of(element.format, word >> (bit % 32 + element.position));
  }
  return line;
}

Number scale_of(const Scales& scales, u32 bytes, unsigned index) {
  const u32 bits = bytes >> 8 * index & 0xff;
  if (!scales.are_powers) return number_of(kE4m3, bits & 0x7f);
  const int exponent = static_cast<int>(bits) - 127;
  return {bits == 0xff ? std::numeric_limits<double>::quiet_NaN() : power_of_two(exponent),
          exponent};
}

// Products of 4-bit floats are added exactly in groups, each of which is then aligned by its scales
// alone.
std::span<const Number> scaled(std::span<Number> terms, unsigned group, const Scales& scales,
                               unsigned row, unsigned column) {
  for (unsigned k = 0; k < terms.size(); k += group) {
    Number sum = group == 1 ? terms[k] : Number{0, kOfZero};
    for (unsigned i = k; i < k + group && group != 1; ++i)
      sum = {sum.value + terms[i].value, terms[i].value != 0 ? 0 : sum.exponent};
    const unsigned index = k * scales.count / terms.size();
    terms[k / group] =
        sum * scale_of(scales, scales.a[row], index) * scale_of(scales, scales.b[column], index);
  }
  return terms.first(terms.size() / group);
}

u32 add(const FloatProduct& how, u32 before, std::span<const Number> terms) {
  const Format format = how.has_half_sums ? kHalf : kSingle;
  const Number c = number_of(format, before);
  int greatest = std::max(c.exponent, -how.least_exponent);
  for (const Number& term : terms) greatest = std::max(greatest, term.exponent);
  const double scale = power_of_two(how.aligned_bits - greatest);
  double sum = std::trunc(c.value * scale);
  for (const Number& term : terms) sum += std::trunc(term.value * scale);
  sum /= scale;

  // A sum that is too large becomes infinite although it is cut off, and no zero is negative.
  const bool is_rounded = how.has_half_sums || std::abs(sum) >= 0x1p128;
  u32 bits =
      encode_float(format, sum, is_rounded ? Rounding::kNearest : Rounding::kTowardZero, false);
  if (!how.has_half_sums && !std::isnan(sum)) bits &= ~0U << (kSingle.fraction_bits - how.sum_bits);
  return bits == format.sign() ? 0 : bits;
}

}  // namespace

void FloatProduct::multiply_plainly(const Matrices& m, unsigned tile, const Scales* scales) const {
  const unsigned depth = m.slabs * kSlabBits / a.bits;
  const unsigned step = std::min(depth, slabs_per_step * kSlabBits / a.bits);
  std::array<Line, 8> columns;
  for (unsigned n = 0; n < 8; ++n) columns[n] = line_of(b, m.b + tile * m.slabs, 1, m.slabs, n);
  for (unsigned row = 0; row < 16; ++row) {
    const Line line = line_of(a, m.a + row / 8, 2, m.slabs, row % 8);
    for (unsigned n = 0; n < 8; ++n) {
      const unsigned index = 4 * tile + row / 8 * 2 + n % 2;
      u32& word = m.sums[has_half_sums ? index / 2 : index][row % 8 * 4 + n / 2];
      const unsigned shift = has_half_sums ? n % 2 * 16 : 0;
      u32 sum = word >> shift;
      Line products;
      for (unsigned k = 0; k < depth; ++k) products[k] = line[k] * columns[n][k];
      for (unsigned k = 0; k < depth; k += step) {
        const std::span terms(&products[k], step);
        sum = add(*this, sum,
                  scales != nullptr ? scaled(terms, a.bits == 4 ? 16 : 1, *scales, row, n) : terms);
      }
      word = has_half_sums ? blend(0xffffU << shift, sum << shift, word) : sum;
    }
  }
}

}  // namespace unkern::execute
