// Products of matrices of floats, with the bits that plain_products.cpp defines.
//
// QuickProduct works on a row of a tile at a time, with floats for the exact products and integers
// for the aligned terms. It hands a tile over to the definition if that has an infinity, a NaN, or
// a term near either end of a float's range.

#include <cstring>

#include "target/nvidia/execute/products.h"

namespace unkern::execute {
namespace {

// Vectors are passed by reference only, since code without AVX would pass them differently.
using Words [[gnu::vector_size(32), gnu::may_alias]] = u32;
using Ints [[gnu::vector_size(32)]] = s32;
using Shorts [[gnu::vector_size(32)]] = s16;
using Floats [[gnu::vector_size(32)]] = float;

constexpr u32 kSign = 1U << 31;
constexpr u32 kBothHalves = 0x10001;
constexpr int kBias = 127;
// What stands for the exponent of a zero, and of an infinity or a NaN, which wins even against a
// zero.
constexpr s16 kOfZero = -1000;
constexpr s16 kOfSpecial = 4000;
constexpr int kLeastQuick = -60;
constexpr int kGreatestQuick = 100;

/// From finite numbers of that format at the top of each word, with zeros below them.
[[gnu::always_inline]] inline void widen(Format format, const Words& bits, Floats& values) {
  if (format.exponent_bits == kSingle.exponent_bits) {
    values = Floats(bits);
    return;
  }
  // A subnormal is first read as if it had a leading one.
  const u32 least = static_cast<u32>(kBias + format.least_exponent()) << 23;
  const auto normal = Floats(((bits & ~kSign) >> (8 - format.exponent_bits)) + (least - (1 << 23)));
  const Floats subnormal = normal + normal - std::bit_cast<float>(least);
  values = Floats(Words(subnormal < normal ? subnormal : normal) | (bits & kSign));
}

/// `kParts` elements share a word, and `kSlabs` slabs a step.
template <unsigned kParts, unsigned kSlabs>
class QuickProduct {
 public:
  [[gnu::always_inline]] QuickProduct(const FloatProduct& how, const Matrices& m)
      : how_(how), m_(m) {
    for (unsigned i = 0; i < 2 * m.slabs; ++i) {
      for (unsigned part = 0; part < 4; ++part)
        decode(how.a, vectors_of(m.a[i])[part], a_[i], part);
    }
  }

  /// Returns whether it could. Otherwise it has changed nothing.
  [[gnu::always_inline]] bool multiply(unsigned tile) {
    Row* const sums = m_.sums + tile * (how_.has_half_sums ? 2 : 4);
    Ints doubts{};
    load_sums(sums, doubts);
    for (unsigned slab = 0; slab < m_.slabs; slab += kSlabs) {
      for (unsigned i = 0; i < kSlabs; ++i) decode_columns(m_.b[tile * m_.slabs + slab + i], b_[i]);
        // Short loops let the processor work on several rows at once.
#pragma GCC unroll 1
      for (unsigned row = 0; row < 16; ++row) align(&a_[2 * slab + row / 8], row, doubts);
#pragma GCC unroll 1
      for (unsigned row = 0; row < 16; ++row) add(&a_[2 * slab + row / 8], row, doubts);
      if (how_.has_half_sums) {
#pragma GCC unroll 1
        for (unsigned row = 0; row < 16; ++row) round_to_half(row, doubts);
      } else {
#pragma GCC unroll 1
        for (unsigned row = 0; row < 16; ++row) cut_off(row);
      }
    }
    s32 any = 0;
    for (unsigned i = 0; i < 8; ++i) any |= doubts[i];
    if (any >= 0) store_sums(sums);
    return any >= 0;
  }

 private:
  static constexpr unsigned kPairs = (kParts + 1) / 2;

  /// By the slab's words. Each word of `exponents` has those of two elements.
  struct Slab {
    Lanes<float> values[kParts];
    Row exponents[kPairs];
  };

  static const Words* vectors_of(const Row& row) { return reinterpret_cast<const Words*>(&row); }
  static Words* vectors_of(Row& row) { return reinterpret_cast<Words*>(&row); }

  [[gnu::always_inline]] static void decode(FloatElement element, const Words& words, Slab& slab,
                                            unsigned part) {
    const Format format = element.format;
    const unsigned width = 1 + format.exponent_bits + format.fraction_bits;
    for (unsigned pair = 0; pair < kPairs; ++pair) {
      // Two elements, each at the top of 16 bits. Of TF32's last three bits only a trace is left.
      Words both = words;
      Floats values[2];
      if constexpr (kParts == 1) {
        both = words >> 16 | (Words((words & 0xe000) != 0) & 1);
        values[0] = Floats(words & ~0x1fffU);
      } else {
        if constexpr (kParts == 4)
          both = words << (16 - 8 * pair - element.position - width) &
                 (0xffff0000U >> width & 0xffff) * kBothHalves;
        widen(format, both << 16, values[0]);
        widen(format, both & 0xffff0000, values[1]);
      }
      for (unsigned i = 0; i < std::min(kParts, 2U); ++i)
        std::memcpy(&slab.values[2 * pair + i][8 * part], &values[i], sizeof(Floats));

      const auto magnitude = Shorts(both & 0x7fff7fff);
      const auto largest = static_cast<s16>(format.largest() << (32 - width) >> 16);
      const Shorts biased = magnitude >> (15 - format.exponent_bits);
      Shorts exponent = (biased > 1 ? biased : 1) + static_cast<s16>(format.least_exponent() - 1);
      exponent += ((magnitude == 0) & kOfZero) | ((magnitude > largest) & kOfSpecial);
      vectors_of(slab.exponents[pair])[part] = Words(exponent);
    }
  }

  // Each vector gets one word of all columns. The even columns come first, as in the sums'
  // registers.
  [[gnu::always_inline]] void decode_columns(const Row& row, Slab& slab) const {
    const Words* v = vectors_of(row);
    Words mixed[4];
    for (unsigned i = 0; i < 2; ++i) {
      mixed[i] = __builtin_shufflevector(v[2 * i], v[2 * i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
      mixed[2 + i] = __builtin_shufflevector(v[2 * i], v[2 * i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (unsigned i = 0; i < 4; i += 2) {
      decode(how_.b, __builtin_shufflevector(mixed[i], mixed[i + 1], 0, 1, 8, 9, 4, 5, 12, 13),
             slab, i);
      decode(how_.b, __builtin_shufflevector(mixed[i], mixed[i + 1], 2, 3, 10, 11, 6, 7, 14, 15),
             slab, i + 1);
    }
  }

  [[gnu::always_inline]] void load_sums(const Row* sums, Ints& doubts) {
#pragma GCC unroll 1
    for (unsigned i = 0; i < 8; ++i) {
      Floats even;
      Floats odd;
      if (how_.has_half_sums) {
        const Words both = vectors_of(sums[i / 4])[i % 4];
        doubts |= Ints(Shorts(both & 0x7fff7fff) > static_cast<s16>(kHalf.largest())) != 0;
        widen(kHalf, both << 16, even);
        widen(kHalf, both & 0xffff0000, odd);
      } else {
        even = Floats(vectors_of(sums[i / 4 * 2])[i % 4]);
        odd = Floats(vectors_of(sums[i / 4 * 2 + 1])[i % 4]);
      }
      sums_[2 * i] = __builtin_shufflevector(even, odd, 0, 1, 2, 3, 8, 9, 10, 11);
      sums_[2 * i + 1] = __builtin_shufflevector(even, odd, 4, 5, 6, 7, 12, 13, 14, 15);
    }
  }

  [[gnu::always_inline]] void store_sums(Row* sums) const {
#pragma GCC unroll 1
    for (unsigned i = 0; i < 8; ++i) {
      Words parts[] = {
          Words(__builtin_shufflevector(sums_[2 * i], sums_[2 * i + 1], 0, 1, 2, 3, 8, 9, 10, 11)),
          Words(
              __builtin_shufflevector(sums_[2 * i], sums_[2 * i + 1], 4, 5, 6, 7, 12, 13, 14, 15))};
      if (!how_.has_half_sums) {
        vectors_of(sums[i / 4 * 2])[i % 4] = parts[0];
        vectors_of(sums[i / 4 * 2 + 1])[i % 4] = parts[1];
        continue;
      }
      for (Words& bits : parts) {
        const auto size = Floats(bits & ~kSign);
        const Words subnormal = Words(size + 0.5F) - std::bit_cast<u32>(0.5F);
        bits = (size < 0x1p-14F ? subnormal : (Words(size) >> 13) - (112 << 10)) |
               (bits >> 16 & 0x8000);
      }
      vectors_of(sums[i / 4])[i % 4] = parts[0] | parts[1] << 16;
    }
  }

  // Finds the power of two that makes integers of the row's terms.
  [[gnu::always_inline]] void align(const Slab* a, unsigned row, Ints& doubts) {
    Shorts most = Shorts{} + kOfZero;
#pragma GCC unroll 16
    for (unsigned i = 0; i < kSlabs * kPairs * 4; ++i) {
      const unsigned slab = i / 4 / kPairs;
      const unsigned pair = i / 4 % kPairs;
      const Shorts own = Shorts(Words{} + a[2 * slab].exponents[pair][row % 8 * 4 + i % 4]) +
                         Shorts(vectors_of(b_[slab].exponents[pair])[i % 4]);
      most = own > most ? own : most;
    }
    const auto low = Shorts(Words(most) << 16);
    const Ints of_products = Ints(low > most ? low : most) >> 16;
    const auto size = Ints(Words(sums_[row]) & ~kSign);
    const int least = how_.has_half_sums ? kHalf.least_exponent() : kSingle.least_exponent();
    Ints of_sum = (size >> 23) - kBias;
    of_sum = (of_sum > least ? of_sum : least) + ((size == 0) & kOfZero);
    Ints greatest = of_products > of_sum ? of_products : of_sum;
    const int floor = std::max(-how_.least_exponent, kLeastQuick);
    doubts |= (kGreatestQuick - greatest) | ((greatest - kLeastQuick) & (kOfZero / 2 - greatest));
    greatest = greatest > floor ? greatest : floor;
    scales_[row] = Floats(Words(kBias + how_.aligned_bits - greatest) << 23);
  }

  // A term has up to 27 bits, so 16 of them cannot overflow.
  [[gnu::always_inline]] void add(const Slab* a, unsigned row, Ints& doubts) {
    const Floats scale = scales_[row];
    Words parts[2] = {};
#pragma GCC unroll 32
    for (unsigned i = 0; i < kSlabs * kParts * 4; ++i) {
      const unsigned slab = i / 4 / kParts;
      const unsigned part = i / 4 % kParts;
      Floats b;
      std::memcpy(&b, &b_[slab].values[part][i % 4 * 8], sizeof(b));
      parts[i % 2] += Words(
          __builtin_convertvector(a[2 * slab].values[part][row % 8 * 4 + i % 4] * b * scale, Ints));
    }
    if constexpr (kSlabs * kParts >= 4) {
      constexpr u32 kSafe = (1 << 30) - (1 << 26);
      doubts |= (parts[0] + kSafe > 2 * kSafe) | (parts[1] + kSafe > 2 * kSafe);
    }
    totals_[row] = parts[0] + parts[1] + Words(__builtin_convertvector(sums_[row] * scale, Ints));
  }

  /// Converts toward zero: without the bit behind its first 24, a number cannot round up.
  [[gnu::always_inline]] void convert(unsigned row, Words& size, Floats& cut, Floats& unit) const {
    const Words total = totals_[row];
    size = Ints(total) < 0 ? -total : total;
    cut = __builtin_convertvector(Ints(size & ~(size >> 24)), Floats);
    unit = Floats(((2U * kBias << 23) - Words(scales_[row])) | (total & kSign));
  }

  [[gnu::always_inline]] void cut_off(unsigned row) {
    Words size;
    Floats cut;
    Floats unit;
    convert(row, size, cut, unit);
    sums_[row] = Floats(Words(cut * unit) & ~0U << (kSingle.fraction_bits - how_.sum_bits));
  }

  // A float that is made odd where it is inexact rounds as the exact sum does.
  [[gnu::always_inline]] void round_to_half(unsigned row, Ints& doubts) {
    Words size;
    Floats cut;
    Floats unit;
    convert(row, size, cut, unit);
    const Words is_inexact = Words(Words(__builtin_convertvector(cut, Ints)) != size) & 1;
    const Floats sum = Floats(Words(cut) | is_inexact) * unit;
    const auto power = Floats(Words(sum) & 0x7f800000);
    const Floats large = (power > 0x1p-14F ? power : 0x1p-14F) * 0x1.8p13F;
    sums_[row] = sum + large - large;
    doubts |= Floats(Words(sums_[row]) & ~kSign) > 65504.0F;
  }

  const FloatProduct how_;
  const Matrices m_;
  Slab a_[2 * kMostSlabs];
  Slab b_[kSlabs];
  Floats sums_[16];
  Floats scales_[16];
  Words totals_[16];
};

template <unsigned kParts, unsigned kSlabs>
[[gnu::always_inline]] inline void multiply_tiles(const FloatProduct& how, const Matrices& m) {
  QuickProduct<kParts, kSlabs> quick(how, m);
  for (unsigned tile = 0; tile < m.tiles; ++tile) {
    if (!quick.multiply(tile)) how.multiply_plainly(m, tile);
  }
}

[[gnu::always_inline]] inline void multiply(const FloatProduct& how, const Matrices& m) {
  const bool is_deep = how.slabs_per_step == 2 && m.slabs > 1;
  switch (how.a.bits) {
    case 32:
      return is_deep ? multiply_tiles<1, 2>(how, m) : multiply_tiles<1, 1>(how, m);
    case 16:
      return is_deep ? multiply_tiles<2, 2>(how, m) : multiply_tiles<2, 1>(how, m);
    default:
      return is_deep ? multiply_tiles<4, 2>(how, m) : multiply_tiles<4, 1>(how, m);
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void multiply_with_avx2(const FloatProduct& how, const Matrices& m) {
  multiply(how, m);
}
#endif

}  // namespace

void FloatProduct::operator()(const Matrices& matrices) const {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return multiply_with_avx2(*this, matrices);
  for (unsigned tile = 0; tile < matrices.tiles; ++tile) multiply_plainly(matrices, tile);
#else
  multiply(*this, matrices);
#endif
}

}  // namespace unkern::execute
