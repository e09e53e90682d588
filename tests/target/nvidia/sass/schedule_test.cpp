#include <gmock/gmock.h>

#include "helpers/files.h"
#include "target/nvidia/sass/words.h"

namespace unkern::test {
namespace {

using testing::ContainsRegex;

std::string scheduled(std::string_view text, const char* arch = "sm_90") {
  const Table table = table_for(arch);
  return listing_of(words_of(std::string(text) + "[B------:R-:W-:-:S05] EXIT ;\n", table), table);
}

TEST(Schedule, ALineGetsTheShortestStallAndAFreeBarrier) {
  EXPECT_EQ(scheduled("[B------:R-:W0:-:S01] S2R R9, SR_TID.X ;\n"
                      "[B------:R-:W-:-:S01] IADD3 R2, R4, R5, RZ ;\n"
                      "LDS R0, [R2] ;\n"
                      "MOV R7, R4 ;\n"
                      "[B0-----:R-:W-:-:S01] FADD R5, R0, R9 ;\n"),
            "    [B------:R-:W0:-:S01]       S2R R9, SR_TID.X ;\n"
            "    [B------:R-:W-:-:S05]       IADD3 R2, R4, R5, RZ ;\n"
            "    [B------:R-:W1:-:S01]       LDS R0, [R2] ;\n"
            "    [B------:R-:W-:-:S01]       MOV R7, R4 ;\n"
            "    [B01----:R-:W-:-:S01]       FADD R5, R0, R9 ;\n"
            "    [B------:R-:W-:-:S05]       EXIT ;\n");
}

TEST(Schedule, AGuardTakesLongerThanAnOperand) {
  const std::string test = "ISETP.NE.AND P0, PT, R2, RZ, PT ;\n";
  EXPECT_THAT(scheduled(test + "SEL R0, R3, R4, P0 ;\n"), ContainsRegex("S04] +ISETP"));
  EXPECT_THAT(scheduled(test + "@P0 MOV R0, R3 ;\n"), ContainsRegex("Y:S13] +ISETP"));
}

TEST(Schedule, ALoadOrStoreThatSuchALineMustWaitForGetsABarrier) {
  EXPECT_THAT(scheduled("[B------:R-:W-:-:S01] STS [R2], R7 ;\nMOV R7, RZ ;\n"),
              ContainsRegex("R0:W-:-:S02] +STS.*B0-----.* MOV"));
  EXPECT_THAT(scheduled("[B------:R-:W-:-:S01] LDS R0, [R2] ;\nMOV R7, R0 ;\n"),
              ContainsRegex("R-:W0:-:S02] +LDS.*B0-----.* MOV"));
}

TEST(Schedule, NoLoadIsTakenToFinishBeforeAnother) {
  EXPECT_THAT(
      scheduled("LDL R0, [R2] ;\nLDG.E R3, desc[UR4][R4.64] ;\nMOV R7, R3 ;\nMOV R8, R0 ;\n"),
      ContainsRegex("B-1----.* MOV R7.*B0-----.* MOV R8"));
}

TEST(Schedule, TheEndOfALoopComesBeforeItsHead) {
  EXPECT_THAT(scheduled(".L0:\nMOV R7, RZ ;\n[B------:R-:W-:-:S01] STS [R2], R7 "
                        ";\n[B------:R-:W-:-:S05] @P0 BRA .L0 ;\n"),
              ContainsRegex("B0-----.* MOV.*R0:.* STS"));
}

TEST(Schedule, AMatrixProductGetsRoomForItsStalls) {
  const std::string product = "HMMA.16816.F32 R8, R16, R24, R8 ;\n";
  const std::string use = "FADD R0, R9, R2 ;\n";
  EXPECT_THAT(scheduled(product + "NOP ;\nNOP ;\n" + use), ContainsRegex("S15] +NOP"));
  EXPECT_THAT(scheduled(product + use), ContainsRegex("HMMA[^\n]*\n[^\n]*S15] +NOP"));
  EXPECT_THAT(error_of([&] { scheduled(product + use + "BRA 0x10 ;\n"); }),
              testing::HasSubstr("a number would not follow"));
}

TEST(Schedule, ACommitOfCopiesSignalsTheBarrierThatDepbarCounts) {
  const std::string text = scheduled("LDGDEPBAR ;\nLDS R0, [R2] ;\nDEPBAR.LE SB0, 0x1 ;\n");
  EXPECT_THAT(text, ContainsRegex("W0:.* LDGDEPBAR.*W1:.* LDS"));
  EXPECT_THAT(scheduled("UTMACMDFLUSH ;\nDEPBAR.LE SB0, 0x0 ;\n"),
              ContainsRegex("R0:.* UTMACMDFLUSH"));
}

TEST(Schedule, AReuseGoesOnlyIfItNoLongerHolds) {
  const std::string keeper = "[B------:R-:W-:-:S01] FFMA R0, R1.reuse, R2, R3 ;\n";
  const std::string reader = "[B------:R-:W-:-:S01] FFMA R4, R1, R2, R3 ;\n";
  EXPECT_THAT(scheduled(keeper + "MOV R9, 0x1 ;\n" + reader), testing::HasSubstr(".reuse"));
  EXPECT_THAT(scheduled(keeper + "MOV R1, 0x1 ;\n" + reader),
              testing::Not(testing::HasSubstr(".reuse")));
}

TEST(Schedule, BitsThatAreNoReuseDoNotBecomeOne) {
  const Table table = table_for("sm_90");
  for (const char* line :
       {"DEPBAR.LE SB5, 0xc bits[122]=0x1 bits[124]=0x1", "FADD R0, R2, R3 bits[122]=0x1"}) {
    const Buffer bytes =
        assemble_raw(std::string("[B------:R-:W-:Y:S09] ") + line,
                     {.default_arch = "sm_90", .scheduling = {.reschedule = true}});
    EXPECT_THAT(listing_of(layout_of(table).unpack(bytes), table), testing::HasSubstr(line));
  }
}

TEST(Schedule, ABarrierTakesHoldBeforeWhatFollowsIt) {
  EXPECT_THAT(scheduled("[B------:R-:W-:-:S01] BAR.SYNC.DEFER_BLOCKING 0x0 ;\nLDS R0, [R2] ;\n"),
              ContainsRegex("S06] +BAR"));
  EXPECT_THAT(scheduled("DEPBAR.LE SB5, 0x2 bits[122]=0x1 bits[124]=0x1 ;\n"),
              ContainsRegex("Y:S15] +DEPBAR.*bits"));
}

TEST(Schedule, DoublesGetABarrierOnlyWhereTheCompilerGivesOne) {
  const std::string text = "DADD R2, R4, R6 ;\nDADD R2, R2, R6 ;\n";
  EXPECT_THAT(scheduled(text), testing::StartsWith("    [B------:R-:W-:-:S08]"));
  EXPECT_THAT(scheduled(text, "sm_86"), ContainsRegex("W0:.*B0-----"));
}

TEST(Schedule, APairThatWasNeverSeenGetsTheLongestStall) {
  EXPECT_THAT(scheduled("VABSDIFF4 R2, R4, R5, RZ ;\nSGXT R3, R2, 0x4 ;\n"),
              ContainsRegex("S15] +VABSDIFF4"));
}

}  // namespace
}  // namespace unkern::test
