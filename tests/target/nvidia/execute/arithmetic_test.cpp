// Each case is a few lines, what they are given in R5 to R7, and what they must leave in R4.

#include "target/nvidia/execute/minifloat.h"
#include "target/nvidia/execute/running.h"

namespace unkern::test {
namespace {

struct Case {
  const char* lines;
  std::array<std::uint32_t, 3> given;
  std::uint32_t result;
};

void expect_all(std::span<const Case> cases, const char* arch = "sm_90a") {
  for (const auto& [lines, given, result] : cases) {
    Trial trial{concat("MOV R5, ", Hex{given[0]}, "\nMOV R6, ", Hex{given[1]}, "\nMOV R7, ",
                       Hex{given[2]}, "\n", lines)};
    trial.arch = arch;
    EXPECT_THAT(trial(), testing::Each(result)) << lines;
  }
}

TEST(Integers, HaveTheirKnownAnswers) {
  const Case cases[] = {
      {"IADD3 R4, R5, -R6, R7", {10, 3, 100}, 107},
      {"IADD3 RZ, P0, P1, R5, R6, R7\nIADD3.X R4, RZ, RZ, RZ, P0, P1", {~0U, ~0U, 2}, 2},
      {"IADD3 RZ, P0, R5, -R6, RZ\nIADD3.X R4, R7, ~RZ, RZ, P0, !PT", {0, 0, 9}, 9},
      {"IADD3 RZ, P0, R5, -R6, RZ\nIADD3.X R4, R7, ~RZ, RZ, P0, !PT", {0, 1, 9}, 8},
      {"IMAD.HI.U32 R4, R5, R6, RZ", {~0U, ~0U}, 0xfffffffe},
      {"IMAD.WIDE R8, R5, R6, RZ\nMOV R4, R9", {~0U, 5}, ~0U},
      {"LEA.HI R4, R5, R6, R7, 0x4", {0xf0000000, 1, 2}, 0x30},
      {"LEA.HI.SX32 R4, R5, R6, 0x1f", {0xfffffff8, 10}, 6},
      {"SHF.R.S64 R4, R5, R6, R7", {0, 70, 1U << 31}, ~0U},
      {"SHF.L.W.U32.HI R4, R5, R6, R7", {0x80000000, 33, 1}, 3},
      {"SHF.L.U32 R4, R5, R6, RZ", {1, 32}, 0},
      {"LOP3.LUT R4, R5, R6, R7, 0xe2, !PT", {0xf0, 0xcc, 0xaa}, 0xe2},
      {"PRMT R4, R5, R6, R7", {0x80112233, 0x4b10, 0x55}, 0x55ff2233},
      {"FLO R4, R5", {0xffffff00}, 7},
      {"SGXT R4, R5, R6", {0x80, 8}, 0xffffff80},
      {"BMSK R4, R5, R6", {28, 8}, 0xf0000000},
      {"BREV R4, R5", {6}, 0x60000000},
      {"IDP.4A.S8.U8 R4, R5, R6, R7", {0x01ff0002, 0xff020003, 1}, 260},
      {"VIMNMX.S16x2 R8, P0, P1, R5, R6, !PT\nP2R R4, PR, RZ, 0x3", {0xffff0007, 0x00010007}, 1},
      {"VIADDMNMX R4, R5, -R6, R7, !PT", {5, 9, 0xfffffff0}, 0xfffffffc},
      {"ISETP.LT.U32.AND P0, PT, R5, R6, PT\nISETP.LT.AND.EX P0, PT, R7, R7, PT, P0\nP2R R4, PR, "
       "RZ, 0x1",
       {1, ~0U},
       1},
      {"R2P PR, R6, 0x1\nR2UR.OR P0, UR6, R5\nP2R R4, PR, RZ, 0x1", {41, 1}, 1},
      {"I2IP.S4.S32.SAT R4, R5, R6, R7.24", {9, 0xfffffff0, 0xabcdef12}, 0xcdef1278},
      {"R2UR UR6, R5\nUIADD3 UR6, UR6, 0x1, URZ\nMOV R4, UR6", {41}, 42},
  };
  expect_all(cases);
}

TEST(Floats, RoundAsTheyAreTold) {
  constexpr std::uint32_t kOne = 0x3f800000, kTiny = 0x00000001, kNan = 0xffc00001;
  const Case cases[] = {
      {"FADD R4, R5, R6", {kOne, kTiny}, kOne},
      {"FADD.RP R4, R5, R6", {kOne, kTiny}, kOne + 1},
      {"FADD.FTZ.RP R4, R5, R6", {kOne, kTiny}, kOne},
      {"FADD.RZ R4, R5, -R6", {kOne, kTiny}, kOne - 1},
      {"FADD.RM R4, R5, -R5", {kOne}, 0x80000000},
      {"FMUL R4, R5, R6", {kNan, kOne}, 0x7fffffff},
      {"FFMA R4, R5, R5, -R6", {kOne + 1, kOne + 2}, 0x28800000},
      {"FADD.SAT R4, R5, RZ", {kNan}, 0},
      {"FMNMX R4, R5, R6, PT", {0, 0x80000000}, 0x80000000},
      {"FMNMX R4, R5, R6, !PT", {kNan, kOne}, kOne},
      {"HFMA2 R4, R5, R6.H0_H0, R7", {0x40003c00, 0x4200, 0x3c00bc00}, 0x47004000},
      {"HFMA2 R4, R5, R6.F32, R7", {0x3c003c00, 0x3f803fff, 0}, 0x3c013c01},
      {"HADD2.F32 R4, -RZ, R5.H1_H1", {0x00010000}, 0x33800000},
      {"F2FP.F16.F32.PACK_AB R4, R5, R6", {0x477ff000, 0x33000001}, 0x7c000001},
      {"F2FP.SATFINITE.E4M3.F32.PACK_AB_MERGE_C R4, R5, R6, R7",
       {0x7f800000, kOne, 0x1234},
       0x12347e38},
      {"F2I.TRUNC.NTZ R4, R5", {0xd0000000}, 0x80000000},
      {"F2I.U32.CEIL.NTZ R4, R5", {kNan}, 0},
      {"I2F.U32.RP R4, R5", {0x01000001}, 0x4b800001},
      {"I2F.F64.S64.RM R8, R6\nMOV R4, R9", {}, 0},
      {"I2F.S64.RP R4, -0x80000000", {}, 0xdf000000},
      {"HFMA2 R4, R5, R6.F32, R7", {0x3c003c00, 0xbec5a000, 0}, 0xb62db62d},
      {"I2F.U64 R4, R6", {0, 1, 0x80000080}, 0x5f000001},
      {"F2F.F64.F32 R8, R5\nDADD.RP R8, R8, R6\nMOV R4, R8", {kOne, 1, 0}, 1},
      {"FRND.FLOOR R4, R5", {0x80000001}, 0xbf800000},
  };
  expect_all(cases);
}

TEST(Blackwell, HasBytesAndScales) {
  const Case cases[] = {
      {"VIMNMX.U8x4 R4, R5, R6, PT", {0x01ff8000, 0x02017f01}, 0x01017f00},
      {"VIADD.U8x4 R4, R5, -R6", {0x05000909, 0x01010203}, 0x04ff0706},
      {"F2FP.SATFINITE.E8.F32.PACK_AB_MERGE_C.RP R4, R5, R6, RZ", {0x7f800000, 0xbf800001}, 0xfe80},
      {"F2FP.BF16.E8.UNPACK_B R4, R5", {0x7f00}, 0x3f800040},
  };
  expect_all(cases, "sm_120a");
}

TEST(Blackwell, MovesTheChosenWordsOfThirtyTwoBytes) {
  const Trial trial{.lines =
                        "LDG.E.ENL2.256 R12, R8, desc[UR4][R2.64], 0xc2\n"
                        "STG.E.ENL2.256 desc[UR4][R2.64], R12, R8, 0x1c",
                    .words = {0, 1, 2, 3, 4, 5, 6, 7},
                    .geometry = {},
                    .arch = "sm_120a"};
  EXPECT_THAT(Trial(trial)(), testing::ElementsAre(0, 1, 6, 7, 1, 5, 6, 7));
}

TEST(SmallFloats, ComeBackFromDoublesAndTieToEven) {
  using namespace execute;  // NOLINT(google-build-using-namespace)
  for (const Format format : {kHalf, kBfloat, kE4m3, kE5m2, kE2m3, kE3m2, kE2m1}) {
    for (u32 bits = 0; bits < format.largest(); ++bits) {
      const double value = decode_float(format, bits);
      const double middle = (value + decode_float(format, bits + 1)) / 2;
      ASSERT_EQ(encode_float(format, -value, Rounding::kUp, false), bits | format.sign());
      ASSERT_EQ(encode_float(format, middle, Rounding::kNearest, false), bits + bits % 2);
      ASSERT_EQ(encode_float(format, middle, Rounding::kUp, false), bits + 1);
      ASSERT_EQ(encode_float(format, add_to_odd(middle, 1e-300), Rounding::kNearest, false),
                bits + 1);
    }
  }
  EXPECT_EQ(decode_float(kHalf, kHalf.largest()), 65504);
  EXPECT_EQ(decode_float(kE4m3, kE4m3.largest()), 448);
  EXPECT_EQ(decode_float(kE2m1, kE2m1.largest()), 6);
}

TEST(Approximations, AreNamedOnlyIfTheyRan) {
  Trial trial{"MOV R5, 0x40800000\nMUFU.RSQ R4, R5\n@!PT MUFU.SIN R4, R5"};
  EXPECT_THAT(trial(), testing::Each(0x3f000000));
  EXPECT_THAT(trial.usage.approximations, testing::ElementsAre("MUFU.RSQ"));
}

}  // namespace
}  // namespace unkern::test
