#include "target/nvidia/execute/products.h"

#include <random>

#include "planes.h"

namespace unkern::test {
namespace products {

using execute::FloatElement;
using execute::FloatProduct;
using execute::Row;
using execute::u32;
using execute::u64;
using testing::HasSubstr;

int a_at(unsigned row, unsigned k) { return static_cast<int>((row * 7 + k * 3 + row * k) % 9) - 4; }
int b_at(unsigned k, unsigned n) { return static_cast<int>((k * 5 + n * 11 + k * k * n) % 7) - 3; }
int c_at(unsigned row, unsigned n) { return static_cast<int>(row * 2 + n * 16); }

int dot(unsigned row, unsigned n, unsigned depth) {
  int sum = 0;
  for (unsigned k = 0; k < depth; ++k) sum += a_at(row, k) * b_at(k, n);
  return sum;
}

struct Type {
  unsigned bits;
  std::optional<execute::Format> format;

  u64 of(double value) const {
    if (bits == 64) return std::bit_cast<u64>(value);
    if (!format) return static_cast<u32>(static_cast<int>(value)) & (~0U >> (32 - bits));
    return encode_float(*format, value, execute::Rounding::kNearest, false);
  }
};
constexpr Type kF64{64}, kF32{32, execute::kSingle}, kF16{16, execute::kHalf},
    kBf16{16, execute::kBfloat}, kE4m3{8, execute::kE4m3}, kS32{32}, kS8{8};

/// Adds an element to those that a thread has from that register on.
void place(Planes& planes, unsigned first, unsigned thread, unsigned index, Type type,
           double value) {
  const unsigned bit = index * type.bits;
  planes.at(first + bit / 32, thread) |= type.of(value) << bit % 32;
  if (type.bits == 64) planes.at(first + bit / 32 + 1, thread) = type.of(value) >> 32;
}

// The fragments are as the PTX manual draws them. A starts at R16, B at R32 and C at R40.

template <typename Rule>
void place_a(Planes& planes, Type type, unsigned depth, const Rule& rule) {
  const unsigned run = std::max(32 / type.bits, 1U);
  for (unsigned thread = 0; thread < planes.threads; ++thread) {
    for (unsigned i = 0; i < depth / 2; ++i) {
      const unsigned row = thread / 32 * 16 + thread % 32 / 4 + i / run % 2 * 8;
      place(planes, 16, thread, i, type,
            rule(row, i / run / 2 * 4 * run + thread % 4 * run + i % run));
    }
  }
}

void place_b(Planes& planes, Type type, unsigned depth) {
  const unsigned run = std::max(32 / type.bits, 1U);
  for (unsigned lane = 0; lane < 32; ++lane) {
    for (unsigned i = 0; i < depth / 4; ++i)
      place(planes, 32, lane, i, type,
            b_at(i / run * 4 * run + lane % 4 * run + i % run, lane / 4));
  }
}

template <typename Rule>
void place_sums(Planes& planes, Type type, unsigned width, const Rule& rule) {
  for (unsigned thread = 0; thread < planes.threads; ++thread) {
    for (unsigned i = 0; i < width / 2; ++i) {
      const unsigned row = thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8;
      place(planes, 40, thread, i, type, rule(row, i / 4 * 8 + thread % 4 * 2 + i % 2));
    }
  }
}

template <typename Rule>
void expect_sums(const Planes& planes, Type type, unsigned width, const Rule& rule) {
  Planes expected{planes.threads};
  place_sums(expected, type, width, rule);
  for (unsigned i = 40; i < 56; ++i) EXPECT_EQ(planes.plane(i), expected.plane(i)) << "R" << i;
}

TEST(WarpProducts, MultiplyInEachShape) {
  const struct {
    const char* operation;
    Type in;
    Type sums;
    unsigned depth;
  } kCases[] = {
      {"HMMA.16816.F32", kF16, kF32, 16},    {"HMMA.1688.F32", kF16, kF32, 8},
      {"HMMA.16816.F16", kF16, kF16, 16},    {"HMMA.16816.F32.BF16", kBf16, kF32, 16},
      {"HMMA.1688.F32.TF32", kF32, kF32, 8}, {"HMMA.1684.F32.TF32", kF32, kF32, 4},
      {"IMMA.16832.S8.S8", kS8, kS32, 32},   {"IMMA.16816.S8.S8", kS8, kS32, 16},
      {"DMMA.16x8x4", kF64, kF64, 4},        {"DMMA.16x8x16", kF64, kF64, 16},
  };
  for (const auto& one : kCases) {
    SCOPED_TRACE(one.operation);
    Planes planes;
    place_a(planes, one.in, one.depth, a_at);
    place_b(planes, one.in, one.depth);
    place_sums(planes, one.sums, 8, c_at);
    const char* operands =
        one.operation[0] == 'I' ? " R40, R16.ROW, R32.COL, R40\n" : " R40, R16, R32, R40\n";
    planes.run(concat(planes.loads(16, 32), one.operation, operands, planes.stores(40, 8)));
    expect_sums(planes, one.sums, 8,
                [&](unsigned row, unsigned n) { return c_at(row, n) + dot(row, n, one.depth); });
  }
}

TEST(WarpProducts, SaturateOnlyIfAsked) {
  const std::string start = "MOV R8, 0xffffffff\nMOV R9, R8\nMOV R12, 0x7fffff00\n";
  EXPECT_EQ(Trial{start + "IMMA.16816.U8.U8.SAT R12, R8.ROW, R8.COL, R12\nMOV R4, R12"}()[0],
            0x7fffffffU);
  EXPECT_EQ(Trial{start + "IMMA.16816.U8.U8 R12, R8.ROW, R8.COL, R12\nMOV R4, R12"}()[0],
            0x7fffff00U + 16 * 255 * 255);
  EXPECT_EQ(Trial{start + "IMMA.16816.S8.U8 R12, R8.ROW, R8.COL, R12\nMOV R4, R12"}()[0],
            0x7fffff00U - 16 * 255);
  EXPECT_EQ(
      Trial{start +
            "MOV R10, 0x107\nBMMA.168128.AND.POPC R12, R8.ROW, R10.COL, RZ\nMOV R4, R12"}()[0],
      16U);
}

TEST(WarpProducts, LeaveOutCWhereTheirPredicateIsFalse) {
  const std::string start =
      "MOV R8, 0x1\nMOV R9, R8\nMOV R12, 0x100\nIMMA.16816.U8.U8 R12, R8.ROW, R8.COL, R12";
  EXPECT_EQ(Trial{start + "\nMOV R4, R12"}()[0], 0x104U);
  EXPECT_EQ(Trial{start + ", !UPT\nMOV R4, R12"}()[0], 4U);
}

TEST(WarpProducts, SpreadASparseAByItsMetadata) {
  // Rows 0 to 7 have the first and the last of each four, and the others the two in the middle.
  const auto place_of = [](unsigned row, unsigned k) {
    return k / 2 * 4 + (row < 8 ? k % 2 * 3 : 1 + k % 2);
  };
  Planes planes;
  place_a(planes, kF16, 8, [&](unsigned row, unsigned k) { return a_at(row, place_of(row, k)); });
  place_b(planes, kF16, 16);
  for (unsigned lane = 2; lane < 32; lane += 4) planes.at(20, lane) = 0x9999cccc;
  Trial trial =
      planes.trial(concat(planes.loads(16, 32), "HMMA.SP.16816.F32 R40, R16, R32, R40, R20, 0x2\n",
                          planes.stores(40, 4)));
  planes.words = trial();
  expect_sums(planes, kF32, 8, [&](unsigned row, unsigned n) {
    int sum = 0;
    for (unsigned k = 0; k < 8; ++k) sum += a_at(row, place_of(row, k)) * b_at(place_of(row, k), n);
    return sum;
  });
  EXPECT_THAT(trial.usage.approximations, testing::ElementsAre("HMMA.SP"));
}

TEST(WarpProducts, NeedTheWholeWarp) {
  EXPECT_THAT(
      Trial{"ISETP.EQ.AND P0, PT, R0, 0x5, PT\n@P0 EXIT\nHMMA.16816.F32 R8, R8, R8, RZ"}.fault(
          KernelFault::Kind::kIllegal),
      HasSubstr("without lane 5"));
}

/// C plus 16 equal products of two halves.
u32 sum_of_equal_terms(u32 a, u32 b, u32 c) {
  std::string lines;
  for (unsigned i = 0; i < 4; ++i)
    put(lines, "MOV R", 8 + i, ", ", Hex{a * 0x10001}, "\nMOV R", 12 + i, ", ", Hex{b * 0x10001},
        "\nMOV R", 16 + i, ", ", Hex{c}, "\n");
  return Trial{lines + "HMMA.16816.F32 R16, R8, R12, R16\nMOV R4, R16"}()[0];
}

TEST(WarpProducts, CutTermsOffAsHopperDoes) {
  constexpr u32 kOne = 0x3f800000;
  EXPECT_EQ(sum_of_equal_terms(0x0c00, 0x0800, kOne), kOne + 4);  // 2^-25 is the last bit kept
  EXPECT_EQ(sum_of_equal_terms(0x0bff, 0x0800, kOne), kOne);
  EXPECT_EQ(sum_of_equal_terms(0x8bff, 0x0800, kOne), kOne);
  EXPECT_EQ(sum_of_equal_terms(0x3c00, 0x3c00, 0x35f00000),
            0x41800000U);  // 16 and 15/16 of its last bit
  EXPECT_EQ(sum_of_equal_terms(0x8000, 0x3c00, 0x80000000), 0U);
  EXPECT_EQ(sum_of_equal_terms(0x7c00, 0x0000, kOne), 0x7fffffffU);
  EXPECT_EQ(sum_of_equal_terms(0xfc00, 0x0001, kOne), 0xff800000U);
}

// The kinds of data are any bits, the greatest significands, many zeros, and a spread of exponents.
Row random_row(std::mt19937& random, FloatElement element, unsigned kind, int exponent) {
  Row row{};
  for (unsigned bit = 0; bit < 32 * 32; bit += element.bits) {
    const double size = kind == 1                        ? 1.999
                        : kind == 2 && random() % 8 != 0 ? 0
                                                         : std::normal_distribution()(random);
    const double value =
        std::ldexp(size, exponent + (kind == 3 ? static_cast<int>(random() % 12) - 6 : 0));
    const u32 bits =
        kind == 0 ? random() % (u64{2} * element.format.sign())
                  : encode_float(element.format, value, execute::Rounding::kTowardZero, true);
    row[bit / 32] |= bits << (bit % 32 + element.position);
  }
  return row;
}

TEST(FloatProducts, EqualTheirDefinition) {
  using namespace execute;  // NOLINT(google-build-using-namespace)
  constexpr FloatElement kElements[] = {{kHalf, 16},         {kBfloat, 16}, {kTf32, 32, 13},
                                        {execute::kE4m3, 8}, {kE5m2, 8},    {kE3m2, 8},
                                        {kE2m3, 8},          {kE2m1, 8, 2}};
  std::mt19937 random(1);
  for (unsigned trial = 0; trial < 1500; ++trial) {
    const FloatElement element = kElements[trial % 8];
    const bool is_wide = element.format.exponent_bits == 8;
    const bool has_half_sums = !is_wide && random() % 2 == 0;
    const bool is_coarse = element.bits == 8 && random() % 2 == 0;
    const u8 step = 1 + random() % 2;
    const FloatProduct product{element,
                               element,
                               has_half_sums,
                               step,
                               static_cast<u8>(is_coarse ? 13 : 23 + step),
                               static_cast<u8>(is_coarse ? 13 : 23),
                               static_cast<u8>(has_half_sums ? 21 : 133)};
    const unsigned kind = random() % 5;
    const int exponent =
        is_wide ? static_cast<int>(random() % 140) - 75 : static_cast<int>(random() % 24) - 17;
    std::array<Row, 6> factors;
    for (Row& row : factors) row = random_row(random, element, kind, exponent);
    std::array<Row, 4> quick;
    for (Row& row : quick)
      row = random_row(random, has_half_sums ? FloatElement{kHalf, 16} : FloatElement{kSingle, 32},
                       kind, 2 * exponent);
    std::array<Row, 4> plain = quick;
    product({factors.data(), &factors[4], quick.data(), 2});
    product.multiply_plainly({factors.data(), &factors[4], plain.data(), 2}, 0);
    ASSERT_TRUE(quick == plain) << "trial " << trial;
  }
}

TEST(Fragments, MoveBetweenSharedMemoryAndRegisters) {
  // Element N of shared memory is N. Lane L names row 31 - L.
  Planes planes;
  for (unsigned i = 0; i < 128; ++i) planes.at(8 + i % 4, i / 4) = (2 * i + 1) << 16 | 2 * i;
  planes.run(concat(
      planes.loads(8, 4),
      "IMAD R5, R0, 0x10, RZ\nIADD3 R6, -R5, 0x1f0, RZ\nSTS.128 [R5+0x400], R8\n"
      "LDSM.16.M88.4 R12, [R6+0x400]\nLDSM.16.MT88.2 R16, [R6+0x400]\nMOVM.16.MT88 R18, R13\n"
      "STSM.16.MT88.2 [R6+0x800], R16\nLDS.128 R20, [R5+0x800]\n",
      planes.stores(12, 12)));
  const auto element = [](unsigned matrix, unsigned row, unsigned column) {
    return (31 - 8 * matrix - row) * 8 + column;
  };
  EXPECT_EQ(planes.plane(15), words_by(32, [&](unsigned lane) {
              return element(3, lane / 4, lane % 4 * 2 + 1) << 16 |
                     element(3, lane / 4, lane % 4 * 2);
            }));
  EXPECT_EQ(planes.plane(17), words_by(32, [&](unsigned lane) {
              return element(1, lane % 4 * 2 + 1, lane / 4) << 16 |
                     element(1, lane % 4 * 2, lane / 4);
            }));
  EXPECT_EQ(planes.plane(18), planes.plane(17));
  EXPECT_EQ(planes.plane(21),
            words_by(32, [&](unsigned lane) { return lane < 16 ? 0 : planes.at(9, lane); }));
}

/// Planes 64 to 127 are copied to shared memory, with A at its offset 0 and B at 8192.
struct GroupTrial {
  static constexpr unsigned kStart = 0x400;
  Planes planes{128, Words(std::size_t{128} * 128)};

  void put_shared(unsigned offset, unsigned span, Type type, int value) {
    offset ^= (offset / 128 % (span / 16)) * 16;
    planes.words[64 * 128 + offset / 4] |= type.of(value) << offset % 4 * 8;
  }

  static std::string descriptor(unsigned first, unsigned offset, unsigned leading, unsigned stride,
                                unsigned span) {
    const u32 mode = span == 128 ? 1 : span == 64 ? 2 : span == 32 ? 3 : 0;
    return concat("UMOV UR", first, ", ", Hex{leading / 16 << 16 | (kStart + offset) / 16},
                  "\nUMOV UR", first + 1, ", ", Hex{mode << 30 | stride / 16}, "\n");
  }

  std::string lines(const std::string& middle) const {
    std::string all = planes.loads(16, 4) + planes.loads(40, 16);
    for (unsigned i = 0; i < 32; ++i)
      put(all, "LDG.E R6, desc[UR4][R2.64+", Hex{(64 + i) * 512},
          "]\nIMAD R5, R0, 0x4, RZ\nSTS [R5+", Hex{kStart + i * 512}, "], R6\n");
    return concat(all, "BAR.SYNC 0x0\nWARPGROUP.ARRIVE\n", middle,
                  "\nWARPGROUP.DEPBAR.LE gsb0, 0x0\n", planes.stores(40, 16));
  }
};

TEST(WarpgroupProducts, ReadEachSwizzleAlongK) {
  for (const unsigned span : {16, 32, 64, 128}) {
    SCOPED_TRACE(span);
    GroupTrial trial;
    const unsigned stride = std::max(8 * span, 256U);
    const auto offset = [&](unsigned line, unsigned k) {
      return line / 8 * stride + line % 8 * span + k / 8 * (span == 16 ? 128 : 16) + k % 8 * 2;
    };
    for (unsigned i = 0; i < 64 * 16; ++i)
      trial.put_shared(offset(i / 16, i % 16), span, kF16, a_at(i / 16, i % 16));
    for (unsigned i = 0; i < 24 * 16; ++i)
      trial.put_shared(8192 + offset(i / 16, i % 16), span, kF16, b_at(i % 16, i / 16));
    place_sums(trial.planes, kF32, 24, c_at);
    trial.planes.run(trial.lines(trial.descriptor(8, 0, 128, stride, span) +
                                 trial.descriptor(10, 8192, 128, stride, span) +
                                 "HGMMA.64x24x16.F32 R40, gdesc[UR8].negA, R40, gsb0"));
    expect_sums(trial.planes, kF32, 24,
                [](unsigned row, unsigned n) { return c_at(row, n) - dot(row, n, 16); });
  }
}

TEST(WarpgroupProducts, TransposeBAndTakeAFromRegisters) {
  GroupTrial trial;
  for (unsigned i = 0; i < 32 * 16; ++i) {
    const unsigned n = i / 16;
    const unsigned k = i % 16;
    trial.put_shared(8192 + n % 16 * 2 + n / 16 * 1024 + k % 8 * 32 + k / 8 * 256, 32, kBf16,
                     b_at(k, n));
  }
  place_a(trial.planes, kBf16, 16, a_at);
  place_sums(trial.planes, kF32, 32, c_at);
  trial.planes.run(
      trial.lines(trial.descriptor(10, 8192, 1024, 256, 32) +
                  "HGMMA.64x32x16.F32.BF16 R40, R16, gdesc[UR8].tnspB, R40, !UPT, gsb0"));
  expect_sums(trial.planes, kF32, 32, [](unsigned row, unsigned n) { return dot(row, n, 16); });
}

TEST(WarpgroupProducts, MultiplyBytes) {
  for (const bool is_float : {false, true}) {
    GroupTrial trial;
    const Type type = is_float ? kE4m3 : kS8;
    for (unsigned i = 0; i < 8 * 32; ++i)
      trial.put_shared(8192 + i, 32, type, b_at(i % 32, i / 32));
    place_a(trial.planes, type, 32, a_at);
    trial.planes.run(
        trial.lines(concat(trial.descriptor(10, 8192, 16, 256, 32),
                           is_float ? "QGMMA.64x8x32.F32.E4M3.E4M3" : "IGMMA.64x8x32.S8.S8",
                           " R40, R16, gdesc[UR8], R40, gsb0")));
    expect_sums(trial.planes, is_float ? kF32 : kS32, 8,
                [](unsigned row, unsigned n) { return dot(row, n, 32); });
  }
}

TEST(WarpgroupProducts, HoldTheirOperandsUntilAllFourWarpsHaveWaited) {
  const GroupTrial trial;
  const std::string product = trial.descriptor(10, 8192, 16, 256, 32) +
                              "HGMMA.64x8x16.F32 R40, R16, gdesc[UR8], R40, gsb0\n";
  const std::string store =
      "ISETP.EQ.AND P0, PT, R0, RZ, PT\nMOV R7, 0x3c003c00\n@P0 STS [RZ+0x2400], R7";
  for (const char* wait : {"", "WARPGROUP.DEPBAR.LE gsb0, 0x1\n"}) {
    EXPECT_THAT(trial.planes.trial(trial.lines(concat(product, wait, store)))
                    .fault(KernelFault::Kind::kNotAwaited),
                HasSubstr("0x2400"));
  }
  Trial sound =
      trial.planes.trial(trial.lines(concat(product, "WARPGROUP.DEPBAR.LE gsb0, 0x0\n", store)));
  sound.options.races = true;
  EXPECT_NO_THROW(sound());
}

}  // namespace products
}  // namespace unkern::test
