#include <unkern/tensor_map.h>

#include <cstring>
#include <numeric>

#include "planes.h"

namespace unkern::test {
namespace copies {

using testing::HasSubstr;
using Kind = KernelFault::Kind;

/// The first thread sets up an mbarrier at 0x400 of its block, which UR9 then names. UR8 has the
/// address of 0x800, UR6 that of the words, and P0 holds in the first thread only.
std::string start(unsigned arrivals) {
  const std::uint32_t count = 0x100000 - arrivals;
  return concat(
      "S2UR UR10, SR_CgaCtaId\nULEA UR9, UR10, 0x400, 0x18\nUIADD3 UR8, UR9, 0x400, URZ\nULDC.64 "
      "UR6, c[0x0][0x210]\n"
      "ISETP.EQ.AND P0, PT, R0, RZ, PT\nUMOV UR10, ",
      Hex{count << 1}, "\nUMOV UR11, ", Hex{count << 11},
      "\n@!P0 BRA .ready\nSYNCS.EXCH.64 URZ, [UR9], UR10\n.ready:\nWARPSYNC.ALL\nBAR.SYNC 0x0\n"
      "IMAD R5, R0, 0x4, RZ\n");
}

std::string expect_bytes(unsigned count) {
  return concat("MOV R6, ", Hex{count}, "\n@P0 SYNCS.ARRIVE.TRANS64 RZ, [UR9], R6\n");
}

constexpr char kWait[] = ".wait:\nSYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR9], RZ\n@!P1 BRA .wait\n";
constexpr char kRead[] = "LDS R4, [R5+UR8]\n";
constexpr char kMeet[] = "UCGABAR_ARV\nUCGABAR_WAIT\n";
constexpr char kFlush[] =
    "[B------:R0:W-:-:S01] UTMACMDFLUSH\n[B------:R-:W-:-:S04] DEPBAR.LE SB0, 0x0\n";

Planes counting() {
  Planes planes;
  std::iota(planes.words.begin(), planes.words.end(), 0);
  return planes;
}

Trial in_cluster(const std::string& lines) {
  Trial trial = counting().trial(lines);
  trial.geometry.grid = {2};
  trial.geometry.cluster = {2};
  return trial;
}

Words first(const Words& words, unsigned count) { return {words.begin(), words.begin() + count}; }

TEST(Mbarriers, OrderWhatWarpsDo) {
  const std::string write = "STS [R5+UR8], R0\nLOP3.LUT R5, R5, 0x80, RZ, 0x3c, !PT\n";
  const std::string arrive = "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR9], RZ\n";
  Trial trial{.lines = concat(start(64), write, arrive, kWait, kRead),
              .words = Words(64),
              .options = {.races = true}};
  EXPECT_EQ(trial(), words_by(64, [](unsigned thread) { return thread ^ 32; }));
  trial.lines = concat(start(64), arrive, write, kWait, kRead);
  EXPECT_NE(trial.fault(Kind::kRace).find("shared memory"), std::string::npos);
  trial.lines = concat(start(65), write, arrive, kWait);
  EXPECT_THAT(trial.fault(Kind::kDeadlock), HasSubstr("deadlock"));
}

TEST(Mbarriers, ReturnTheirStateAndDropArrivals) {
  // After the first phase, each expects 8 arrivals.
  const Words states =
      Trial{concat(start(40),
                   "SYNCS.ARRIVE.TRANS64.OPTOUT.A1T0 RZ, [UR9], RZ\nMOV R6, 0x8\n"
                   "@P0 SYNCS.ARRIVE.TRANS64.ART0 RZ, [UR9], R6\n"
                   "SYNCS.ARRIVE.TRANS64.A1T0 R6, [UR9], RZ\nSHF.R.U32.HI R4, RZ, 0xb, R7")}();
  EXPECT_EQ(states, words_by(32, [](unsigned lane) {
              return (lane / 8 % 2 == 0 ? 1 << 20 : 0) + (1 << 20) - 8 + lane % 8;
            }));
}

TEST(Mbarriers, RefuseMisuse) {
  EXPECT_THAT(Trial{start(1) + "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR8], RZ"}.fault(Kind::kIllegal),
              HasSubstr("not set up"));
  EXPECT_THAT(
      Trial{start(1) + "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR9+0x4], RZ"}.fault(Kind::kMisaligned),
      HasSubstr("0x404"));
  EXPECT_THAT(Trial{start(1) + "MOV R6, 0x2\nSYNCS.ARRIVE.TRANS64.ART0 RZ, [UR9], R6"}.fault(
                  Kind::kIllegal),
              HasSubstr("lacks only 1"));
}

TEST(Mbarriers, CoverTheCopiesOfThoseThatArrive) {
  const std::string copy =
      start(32) +
      "LDGSTS.E [R5+0x800], desc[UR4][R2.64]\nMOV R4, RZ\nARRIVES.LDGSTSBAR.64.ARVCNT [UR9]\n";
  EXPECT_EQ(counting().trial(concat(copy, kWait, kRead))(), counting().words);
  EXPECT_THAT(counting().trial(copy + kRead).fault(Kind::kNotAwaited),
              HasSubstr("before the wait"));
}

TEST(Mbarriers, CarryIntoTheirPhaseBeforeHopper) {
  const char* listing =
      ".target sm_80\n.kernel k\n.param 8\n.shared 16\n"
      "MOV R4, 0x3ffffff8\nMOV R5, 0x7ffffff8\nSTS.64 [RZ], R4\nATOMS.ARRIVE.64 R4, [URZ]\n"
      "S2R R0, SR_TID.X\nMOV R2, 0x4\nIMAD.WIDE R2, R0, R2, c[0x0][0x160]\n"
      "ULDC.64 UR4, c[0x0][0x118]\nSTG.E desc[UR4][R2.64], R5\nEXIT\n";
  const Device device("sm_80");
  const Binary binary = Binary::from_bytes(assemble(listing).bytes);
  const LoadedModule module = device.load(binary.open(0));
  Words states(32);
  const Allocation mapped = device.map({reinterpret_cast<std::uint8_t*>(states.data()), 128});
  device.launch(module.kernel(module.module().kernels()[0]), {.block = {32}},
                std::bit_cast<std::array<std::uint8_t, 8>>(mapped.address));
  EXPECT_EQ(states, words_by(32, [](unsigned lane) {
              return lane / 8 % 2 << 31 | (0x7ffffff8 + lane % 8);
            }));
}

TEST(BulkCopies, LandWithTheirMbarrier) {
  const std::string copy =
      "UIADD3 UR6, UR6, 0x100, URZ\nUMOV UR12, 0x8\nUBLKCP.S.G [UR8], [UR6], UR12\n";
  EXPECT_EQ(first(counting().trial(concat(start(1), expect_bytes(128), copy, kWait, kRead))(), 32),
            counting().plane(2));
  EXPECT_THAT(
      counting().trial(concat(start(1), expect_bytes(128), copy, kRead)).fault(Kind::kNotAwaited),
      HasSubstr("fills them"));
  EXPECT_THAT(
      counting().trial(concat(start(1), expect_bytes(144), copy, kWait)).fault(Kind::kDeadlock),
      HasSubstr("deadlock"));
  EXPECT_THAT(
      Trial{start(1) + "UMOV UR12, 0x9\nUBLKCP.S.G [UR8], [UR6], UR12"}.fault(Kind::kOutOfBounds),
      HasSubstr("144 bytes"));
}

TEST(BulkCopies, HoldTheirSourceUntilTheirGroupIsAwaited) {
  const std::string fill = "STS [R5+UR8], R4\n";
  const std::string add =
      concat(start(1), fill,
             "UIADD3 UR6, UR6, 0x80, URZ\nUMOV UR12, 0x8\nUBLKRED.G.S.ADD [UR6], [UR8], UR12\n");
  Planes planes = counting();
  EXPECT_THAT(planes.trial(add + fill).fault(Kind::kNotAwaited), HasSubstr("reads them"));
  planes.run(concat(add, kFlush, fill));
  EXPECT_EQ(planes.plane(1), words_by(32, [](unsigned lane) { return 32 + 2 * lane; }));
}

TEST(BulkCopies, ReachOtherBlocks) {
  const std::string before = concat(start(1), expect_bytes(128), kMeet);
  const std::string after = concat(kWait, kRead, kMeet);
  const std::string multicast =
      "MOV R7, UR9\nISETP.NE.AND P2, PT, R7, 0x400, PT\n@P2 BRA .sent\n"
      "UIADD3 UR6, UR6, 0x100, URZ\nUMOV UR12, 0x30008\nUBLKCP.S.G.MULTICAST [UR8], [UR6], "
      "UR12\n.sent:\n";
  EXPECT_EQ(first(in_cluster(before + multicast + after)(), 64),
            words_by(64, [](unsigned i) { return 64 + i % 32; }));
  const std::string exchange =
      "MOV R7, UR9\nLOP3.LUT R7, R7, 0x1000000, RZ, 0x3c, !PT\nIADD3 R6, R7, 0x400, R5\nSTAS "
      "[R6.64], R4\n";
  EXPECT_EQ(first(in_cluster(before + exchange + after)(), 64),
            words_by(64, [](unsigned i) { return i ^ 32; }));
}

TEST(BulkCopies, SendAndReduceWithinACluster) {
  const std::string before =
      concat(start(1), "STS [R5+UR8], R4\nSTS [R5+UR8+0x80], R0\n", expect_bytes(128), kMeet);
  const std::string after = concat(kWait, kRead, kMeet);
  const std::string by_lane =
      "MOV R7, UR9\nLOP3.LUT R7, R7, 0x1000000, RZ, 0x3c, !PT\nIADD3 R6, R7, 0x400, R5\nREDAS.ADD "
      "[R6.64], R0\n";
  const std::string whole =
      "ULOP3.LUT UR11, UR9, 0x1000000, URZ, 0x3c, !UPT\nUIADD3 UR10, UR11, 0x400, URZ\n"
      "UIADD3 UR13, UR8, 0x80, URZ\nUMOV UR12, 0x8\nUBLKRED.S.S.ADD [UR10], [UR13], UR12\n";
  for (const std::string& middle : {by_lane, whole})
    EXPECT_EQ(first(in_cluster(concat(before, middle, after))(), 64),
              words_by(64, [](unsigned i) { return i + i % 32; }));
}

/// 6 rows of 10 words, 16 words apart, from word 256 on. The map is at word 64.
struct Tensor {
  TensorMap map{.type = TensorMap::Type::kU32,
                .address = 16,
                .sizes = {10, 6},
                .strides = {64},
                .box = {8, 8},
                .steps = {1, 1}};

  /// The corner's coordinates are to be put into uniform registers by the lines.
  Trial trial(const std::string& lines) const {
    Planes planes = counting();
    std::memcpy(&planes.words[64], map.encode().data(), 128);
    return planes.trial(
        concat(start(1),
               "IADD3 R6, R2, 0x400, RZ\nMOV R7, R3\n@P0 STG.E.64 desc[UR4][R2.64+0x100], R6\n"
               "UIADD3 UR6, UR6, 0x100, URZ\n",
               lines));
  }

  /// The first 64 words of the box.
  Words load(int x, int y, unsigned bytes = 256) const {
    return first(
        trial(concat(expect_bytes(bytes), "UMOV UR10, ", Hex{static_cast<unsigned>(x)},
                     "\nUMOV UR11, ", Hex{static_cast<unsigned>(y)}, "\nUTMALDG.2D [UR8], [UR6]\n",
                     kWait, kRead, "LDS R8, [R5+UR8+0x80]\nSTG.E desc[UR4][R2.64+0x80], R8"))(),
        64);
  }

  static unsigned at(unsigned x, unsigned y) { return x < 10 && y < 6 ? 256 + 16 * y + x : 0; }
};

TEST(TensorCopies, FillWhatLiesOutsideWithZeros) {
  EXPECT_EQ(Tensor().load(4, -1),
            words_by(64, [](unsigned i) { return Tensor::at(4 + i % 8, i / 8 - 1); }));
  EXPECT_EQ(Tensor().load(-4, 3),
            words_by(64, [](unsigned i) { return Tensor::at(i % 8 - 4, i / 8 + 3); }));
}

TEST(TensorCopies, SwizzleAndStep) {
  Tensor tensor;
  tensor.map.swizzle = 32;
  EXPECT_EQ(tensor.load(0, 0),
            words_by(64, [](unsigned i) { return Tensor::at(i % 8 ^ (i < 32 ? 0 : 4), i / 8); }));
  tensor.map.swizzle = 0;
  tensor.map.steps = {1, 3};
  EXPECT_EQ(tensor.load(0, 1, 96),
            words_by(64, [](unsigned i) { return Tensor::at(i % 8, 1 + i / 8 * 3); }));
}

TEST(TensorCopies, StoreOnlyWhatLiesInside) {
  for (const bool adds : {false, true}) {
    const Words words = Tensor().trial(concat("STS [R5+UR8], R0\nUMOV UR9, 0x4\nUMOV UR10, 0x3\n",
                                              adds ? "UTMAREDG.2D.ADD" : "UTMASTG.2D",
                                              " [UR8], [UR6]\n", kFlush))();
    for (unsigned i = 256; i < 512; ++i) {
      const unsigned x = i % 16;
      const unsigned y = i / 16 - 16;
      const bool is_inside = x >= 4 && x < 10 && y >= 3 && y < 6;
      ASSERT_EQ(words[i], is_inside ? (y - 3) * 8 + x - 4 + (adds ? i : 0) : i) << i;
    }
  }
}

TEST(TensorCopies, RefuseMisuse) {
  Trial trial = Tensor().trial("UMOV UR10, URZ\nUMOV UR11, URZ\nUTMALDG.2D [UR8], [UR6]");
  trial.words[64 + 16] = 1;
  EXPECT_THAT(trial.fault(Kind::kIllegal), HasSubstr("a real driver's maps"));
  EXPECT_THAT(Tensor().trial("UTMALDG.1D [UR8], [UR6]").fault(Kind::kIllegal),
              HasSubstr("a tensor that has 2"));
  Tensor large;
  large.map.sizes[1] = 1000;
  EXPECT_THAT(large.trial("UMOV UR10, URZ\nUMOV UR11, 0x6c\nUTMALDG.2D [UR8], [UR6]")
                  .fault(Kind::kOutOfBounds),
              HasSubstr("global memory"));
}

TEST(TensorMaps, AreCheckedAsByADriver) {
  const std::pair<void (*)(TensorMap&), const char*> kCases[] = {
      {[](TensorMap& map) { map.address = 8; }, "address is 0x8"},
      {[](TensorMap& map) { map.sizes.clear(); }, "0 dimensions"},
      {[](TensorMap& map) { map.steps.pop_back(); }, "each dimension needs"},
      {[](TensorMap& map) { map.sizes[1] = 0; }, "0 elements"},
      {[](TensorMap& map) { map.strides[0] = 40; }, "stride of 40"},
      {[](TensorMap& map) { map.box[1] = 257; }, "257 elements"},
      {[](TensorMap& map) { map.box[0] = 6; }, "24 bytes"},
      {[](TensorMap& map) { map.steps[1] = 9; }, "step of 9"},
      {[](TensorMap& map) { map.swizzle = 16; }, "swizzle is 16"},
      {[](TensorMap& map) { map.swizzle = 32, map.box[0] = 12; }, "more than the swizzle's"},
      {[](TensorMap& map) { map.fills_with_nan = true; }, "NaN"},
  };
  for (const auto& [spoil, message] : kCases) {
    TensorMap map = Tensor().map;
    spoil(map);
    EXPECT_THAT([&] { map.encode(); }, testing::ThrowsMessage<Error>(HasSubstr(message)));
  }
}

}  // namespace copies
}  // namespace unkern::test
