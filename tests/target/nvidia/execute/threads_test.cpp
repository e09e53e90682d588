// Threads that part and meet, and what stops a run.

#include "target/nvidia/execute/running.h"

namespace unkern::test {
namespace {

using Kind = KernelFault::Kind;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

constexpr std::string_view kIsOdd = "LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT\n";
constexpr std::string_view kOwnWord = "LEA R5, R0, 0x400, 0x2\n";

TEST(Paths, JoinAtTheirBarrierAndNoSooner) {
  Trial trial{concat(kIsOdd,
                     "BSSY B0, .joined\n@P0 BRA .odd\nNOP\n.odd:\nVOTE.ANY R5, PT, PT\nBSYNC B0\n"
                     ".joined:\nVOTE.ANY R6, PT, PT\nLOP3.LUT R4, R5, R6, RZ, 0x3c, !PT")};
  EXPECT_EQ(trial(), words_by(32, [](unsigned i) { return i % 2 == 1 ? 0x55555555 : 0xaaaaaaaa; }));
}

TEST(Paths, JoinAtABarrierThatWasSavedAndPutBack) {
  Trial trial{concat("BSSY B6, .joined\n", kIsOdd,
                     "@P0 BRA .odd\nBMOV.32.CLEAR R8, B6\nBMOV.32 B6, R8\n"
                     ".odd:\nBSYNC B6\n.joined:\nVOTE.ANY R4, PT, PT")};
  EXPECT_THAT(trial(), Each(~0U));
}

TEST(Paths, ThatSpinOnALockLetItsHolderGoOn) {
  Trial trial{
      "MOV R6, 0x1\nBSSY B0, .locked\n.spin:\nYIELD\nATOMS.EXCH R5, [0x400], R6\n"
      "ISETP.NE.AND P0, PT, R5, RZ, PT\n@P0 BRA .spin\nBSYNC B0\n.locked:\n"
      "LDS R5, [0x404]\nIADD3 R5, R5, 0x1, RZ\nSTS [0x404], R5\nATOMS.EXCH RZ, [0x400], RZ\n"
      "BAR.SYNC 0x0\nLDS R4, [0x404]",
      Words(64)};
  EXPECT_THAT(trial(), Each(64));
}

TEST(Paths, RunACollectiveTogetherFromTwoPlaces) {
  const auto side = [](std::string_view end) {
    return concat("WARPSYNC.COLLECTIVE R6, ", end,
                  "\nSHFL.BFLY PT, R4, R0, 0x1, 0x1f\nENDCOLLECTIVE\n", end, ":\n");
  };
  Trial trial{concat(kIsOdd, "MOV R6, 0xffffffff\n@P0 BRA .odd\n", side(".a"),
                     "IADD3 R4, R4, 0x100, RZ\nBRA .b\n.odd:\n", side(".b"))};
  EXPECT_EQ(trial(), words_by(32, [](unsigned i) { return (i ^ 1) + (i % 2 == 0 ? 0x100 : 0); }));
}

// As ptxas tests for sm_86 whether all lanes of a vote have named the same partners.
TEST(Paths, AllTakeTheSlowWayIfTheirPartnersDiffer) {
  Trial trial{
      "REDUX.OR UR6, R4\nR2UR P1, URZ, R4\nMOV R4, 0x1\n@!P1 BRA.DIV UR6, .slow\nMOV R4, "
      "0x2\n.slow:",
      Words(32, ~0U)};
  EXPECT_THAT(trial(), Each(2));
  trial.words = words_by(32, [](unsigned i) { return 0xffU << (i & 24); });
  EXPECT_THAT(trial(), Each(1));
}

TEST(Barriers, OrderSharedMemoryAndCountVotes) {
  const std::string exchange =
      concat(kOwnWord, "STS [R5], R0\nLOP3.LUT R5, R5, 0x80, RZ, 0x3c, !PT\n");
  Trial trial{exchange + "BAR.SYNC 0x0\nLDS R4, [R5]", Words(64)};
  trial.options.races = true;
  EXPECT_EQ(trial(), words_by(64, [](unsigned i) { return i ^ 32; }));
  trial.lines = concat(kOwnWord, "STS [R5], RZ\nBAR.SYNC 0x0\n", exchange, "LDS R4, [R5]");
  EXPECT_THAT(trial.fault(Kind::kRace), AllOf(HasSubstr("thread ("), HasSubstr("no barrier")));
  trial.lines = "LDS R4, [0x400]";
  EXPECT_THAT(trial.fault(Kind::kNeverWritten), HasSubstr("at 0x400"));
  trial.options.allow_unwritten = true;
  EXPECT_THAT(trial(), Each(0));
  trial.lines = exchange + "LDS R4, [R5]";
  EXPECT_THAT(trial.fault(Kind::kRace), HasSubstr("no barrier"));
  EXPECT_THAT((Trial{concat(kIsOdd, "BAR.RED.POPC 0x0, P0\nB2R.RESULT R4"), Words(70)}()),
              Each(35));
}

TEST(Atomics, OrderAWarpThatPollsThemWithLoads) {
  Trial trial{concat(kOwnWord,
                     "STS [0x800], RZ\nBAR.SYNC 0x0\nSTS [R5], R0\nMOV R6, 0x1\n"
                     "ATOMS.ADD RZ, [0x800], R6\n.spin:\nYIELD\nLDS R6, [0x800]\n"
                     "ISETP.NE.AND P0, PT, R6, 0x40, PT\n@P0 BRA .spin\n"
                     "LOP3.LUT R5, R5, 0x80, RZ, 0x3c, !PT\nLDS R4, [R5]"),
              Words(64)};
  trial.options.races = true;
  EXPECT_EQ(trial(), words_by(64, [](unsigned i) { return i ^ 32; }));
}

TEST(Atomics, CompareSixteenBytesAtOnce) {
  EXPECT_THAT(
      Trial{"CS2R R8, SRZ\nCS2R R10, SRZ\nCS2R R12, SRZ\nMOV R14, RZ\nIADD3 R15, R0, 0x7, RZ\n"
            "ATOMS.CAS.128 R12, [0x400], R8, R12\nMOV R4, R15"}(),
      words_by(32, [](unsigned i) { return i == 0 ? 0 : 7; }));
}

TEST(Atomics, OfAHalfMayEndAnArray) {
  const auto adding = [](const char* number) {
    return Trial{
        .lines = concat(".load:\nLDG.E R5, desc[UR4][R2.64+0x4]\nIADD3 R6, R5, ", number,
                        ", RZ\n.swap:\nATOMG.E.CAS.STRONG.GPU PT, R4, [R2+0x4], R5, R6\n"
                        ".attribute ATOM16_EMUL_INSTR_REG_MAP LDG(.load), 2, ATOMG(.swap), 2"),
        .words = {0, 0x70005},
        .geometry = {},
        .missing = 2};
  };
  EXPECT_EQ(adding("0x1")(), (Words{5, 0x70006}));
  EXPECT_THAT(adding("0x10000").fault(Kind::kOutOfBounds), HasSubstr("ATOMG"));
}

TEST(Atomics, TellTheirSuccessInAllTheirBits) {
  EXPECT_THAT(Trial{"CS2R R8, SRZ\nMOV R6, 0x5\nMOV R7, 0x7\n"
                    "ATOMS.CAST.SPIN.64 R6, [0x400], R8, R6\nIADD3 R4, R6, R7, RZ"}(),
              words_by(32, [](unsigned i) { return i == 0 ? 1 : 0; }));
}

TEST(Blocks, EachHaveScratchForCooperativeGroups) {
  Trial trial{
      "LDC R5, c[0x0][0x6c]\nMOV R6, 0x1\nATOMS.ADD RZ, [R5+0x11c], R6\nBAR.SYNC 0x0\n"
      "LDS R4, [R5+0x11c]",
      Words(128),
      {.grid = {2}, .block = {64}},
      {.threads = 1, .races = true}};
  EXPECT_THAT(trial(), Each(64));
}

TEST(Blocks, MayWaitForLaterOnesOnAnyNumberOfThreads) {
  for (const unsigned threads : {1, 3}) {
    Trial trial{
        "LDC.64 R6, c[0x0][0x210]\nMOV R5, 0x1\nREDG.E.ADD.STRONG.GPU desc[UR4][R6.64+0x20], R5\n"
        ".spin:\nYIELD\nLDG.E.STRONG.GPU R4, desc[UR4][R6.64+0x20]\nISETP.NE.AND P0, PT, R4, 0x8, "
        "PT\n@P0 BRA .spin",
        Words(9),
        {.grid = {8}},
        {.threads = threads}};
    EXPECT_THAT(trial(), Each(8));
  }
}

TEST(Faults, NameTheInstructionTheThreadAndTheAddress) {
  EXPECT_THAT(
      Trial{"LDG.E R4, desc[UR4][R2.64+0x4]"}.fault(Kind::kOutOfBounds),
      AllOf(HasSubstr(
                "k: `LDG.E R4, desc[UR4][R2.64+0x4]` at 0x90: thread (31,0,0) of block (0,0,0)"),
            HasSubstr("at offset 128 of the 128 bytes")));
  EXPECT_THAT(Trial{"LDS.64 R4, [0x404]"}.fault(Kind::kMisaligned), HasSubstr("no multiple of 8"));
  EXPECT_THAT(Trial{"STS [0x1400], R4"}.fault(Kind::kOutOfBounds),
              HasSubstr("has 4096 bytes from 0x400"));
  EXPECT_THAT(Trial{"STL [R1], R4"}.fault(Kind::kOutOfBounds), HasSubstr("outside its stack"));
  EXPECT_THAT(Trial{"BPT.TRAP 0x1"}.fault(Kind::kTrap), HasSubstr("traps"));
  EXPECT_THAT(Trial{"S2R R4, SR_PM0"}.fault(Kind::kNotImplemented), HasSubstr("S2R"));
  EXPECT_THAT(Trial{"LDC R4, c[0x0][0x1f0]"}.fault(Kind::kNotImplemented), HasSubstr("LDC"));
  EXPECT_THAT(Trial{"MOV R5, 0x1f0\nLDC R4, c[0x0][R5]"}.fault(Kind::kNotImplemented),
              HasSubstr("constant at 0x1f0"));
}

TEST(Faults, AreThoseOfTheFirstBlockThatHasOne) {
  Trial trial{"S2R R5, SR_CTAID.X\nISETP.GE.AND P0, PT, R5, 0x5, PT\n@P0 BPT.TRAP 0x1",
              Words(64),
              {.grid = {64}},
              {.threads = 4}};
  EXPECT_THAT(trial.fault(Kind::kTrap), HasSubstr("block (5,0,0)"));
}

TEST(Deadlocks, AreFoundAtBarriersAndInLoops) {
  EXPECT_THAT(
      (Trial{"SHF.R.U32.HI R5, RZ, 0x5, R0\nBAR.SYNC R5", Words(64)}.fault(Kind::kDeadlock)),
      HasSubstr("BAR.SYNC"));
  EXPECT_THAT(
      Trial{".spin:\nYIELD\nLDS R5, [0x400]\nISETP.EQ.AND P0, PT, R5, RZ, PT\n@P0 BRA .spin"}.fault(
          Kind::kDeadlock),
      HasSubstr("in a loop"));
  EXPECT_THAT(
      Trial{".spin:\nLDS R5, [0x400]\nISETP.EQ.AND P0, PT, R5, RZ, PT\n@P0 BRA .spin"}.fault(
          Kind::kDeadlock),
      HasSubstr("in a loop"));
}

TEST(EndlessKernels, EndWhenPollThrows) {
  Trial trial{".again:\nBRA .again", Words(64), {.grid = {2}, .block = {32}}};
  trial.options.poll = [] { throw std::logic_error("interrupted"); };
  EXPECT_THROW(trial(), std::logic_error);
}

TEST(Copies, AreHeldUntilTheirWait) {
  const auto with = [](std::string_view wait) {
    return Trial{concat(kOwnWord, "LDGSTS.E [R5], desc[UR4][R2.64]\nLDGDEPBAR\n", wait,
                        "LDS R4, [R5]\nIADD3 R4, R4, R0, RZ"),
                 Words(32, 7)};
  };
  EXPECT_EQ(with("DEPBAR.LE SB0, 0x0\n")(), words_by(32, [](unsigned i) { return 7 + i; }));
  EXPECT_THAT(with("DEPBAR.LE SB0, 0x1\n").fault(Kind::kNotAwaited), HasSubstr("at 0x400"));
}

TEST(Hazards, StopOnlyThePathThatHasThem) {
  const auto taking = [](std::string_view guard) {
    return Trial{concat(
        "ISETP.GE.AND P0, PT, R0, RZ, PT\n[B------:R-:W5:Y:S15] LDS R5, "
        "[0x400]\n[B------:R-:W-:-:S05] ",
        guard, " BRA .use\n[B-----5:R-:W-:-:S01] NOP\n.use:\n[B------:R-:W-:-:S06] MOV R6, R5")};
  };
  EXPECT_THAT(taking("@P0").fault(Kind::kHazard), HasSubstr("R5 is read before"));
  EXPECT_EQ(taking("@!P0").fault(Kind::kHazard), "no fault");
}

TEST(Profiles, CountLanesSectorsAndConflicts) {
  Trial trial{concat(kIsOdd, "LEA R5, R0, 0x400, 0x4\n@P0 LDS R4, [R5]")};
  trial.options.profile = true;
  trial();
  const std::vector<InstructionProfile>& all = trial.usage.profiles.at(0).instructions;
  const InstructionProfile& load = all.at(all.size() - 3);
  EXPECT_EQ(std::tuple(load.executions, load.lanes, load.bank_conflicts), std::tuple(1, 16, 3));
  EXPECT_EQ(all.at(all.size() - 2).sectors, 4);
}

TEST(Launches, ThatADriverWouldRefuseDoNotStart) {
  const auto refusal = [](const Geometry& geometry) {
    try {
      Trial{"BPT.TRAP 0x1", Words(1), geometry}();
    } catch (const Error& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  EXPECT_THAT(refusal({.block = {64, 32}}), HasSubstr("2048 threads does not fit"));
  EXPECT_THAT(refusal({.grid = {1, 65536}}), HasSubstr("is larger than"));
  EXPECT_THAT(refusal({.grid = {0}}), HasSubstr("is empty"));
  EXPECT_THAT(refusal({.shared = 300 << 10}), HasSubstr("shared memory do not fit"));
  EXPECT_THAT(refusal({.grid = {3}, .cluster = Extent{2}}), HasSubstr("not made of clusters"));
}

}  // namespace
}  // namespace unkern::test
