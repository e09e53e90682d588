#include "driver/inspect/kernels.h"

namespace unkern::test {
namespace {

std::vector<std::string> findings_in(std::string_view arch, std::string_view lines) {
  std::vector<std::string> found;
  for (const Finding& finding : check(kernel_of(arch, lines)).findings)
    found.push_back(concat(Hex{finding.offset}, " ", finding.kind, ": ", finding.message));
  return found;
}

constexpr std::string_view kUnawaited =
    "[B------:R-:W2:-:S02] LDS R0, [R2]\n[B------:R-:W-:-:S05] @P0 BRA .L0\n[B--2---:R-:W-:-:S01] "
    "NOP\n"
    ".L0:\n[B------:R-:W-:-:S01] FADD R5, R0, R4\n[B------:R-:W-:-:S05] EXIT\n";

TEST(Check, FindsAWaitThatOnePathLacks) {
  EXPECT_THAT(findings_in("sm_90", kUnawaited),
              ElementsAre("0x30 result-not-awaited: R0 is read before the LDS at 0x0 has written "
                          "it; wait on scoreboard 2 here"));
}

TEST(Check, ALaterScoreboardVouchesOnlyForItsOwnQueue) {
  const std::string lines =
      "[B------:R-:W-:-:S01] LDS R0, [R2]\n[B------:R-:W1:-:S02] LDS R3, "
      "[R2]\n[B-1----:R-:W-:-:S01] MOV R5, R0\n";
  EXPECT_THAT(findings_in("sm_90", lines), IsEmpty());
  EXPECT_THAT(findings_in("sm_90", replaced(lines, "LDS R3, [R2]", "LDL R3, [R2]")),
              ElementsAre(HasSubstr("give that a write scoreboard")));
}

// Each is a way in which the compiler waits. Without that wait, there must be a finding.
TEST(Check, KnowsWhatEachWaitCovers) {
  struct Case {
    const char* arch;
    std::string lines;
    const char* from;
    const char* to;
  };
  const Case cases[] = {
      {"sm_90",
       "[B------:R0:W5:-:S02] ATOM.E.ADD.64.STRONG.SYS P0, R4, desc[UR4][R2.64], R4\n"
       "[B0-----:R-:W-:-:S05] @P0 EXIT\n",
       "@P0 EXIT", "MOV R6, R4"},
      {"sm_90", "[B------:R1:W-:-:S02] STAS.128 [R2.64], R8\n[B-1----:R-:W-:-:S01] MOV R11, RZ\n",
       "B-1----", "B------"},
      {"sm_100a",
       "[B------:R-:W-:-:S01] STTM.x2 tmem[UR4], R2\n"
       "[B------:R-:W0:-:S02] LDTM.x2 R4, tmem[UR4+0x2]\n[B0-----:R-:W-:-:S01] MOV R3, R5\n",
       "B0-----", "B------"},
      {"sm_61",
       "[B------:R-:W5:-:S02] TEXS.T RZ, R2, R10, R11, 0x50, 2D, R\n"
       "[B------:R-:W-:-:S06] MOV R3, RZ\n",
       "2D, R\n", "2D, RG\n"},
      {"sm_61", "[B------:R-:W1:-:S02] LDC.64 R2, c[0x3][R0]\n[B-1----:R-:W-:-:S06] MOV R4, R3\n",
       "B-1----", "B------"},
      {"sm_80", "[B------:R-:W0:-:S02] LDGDEPBAR\n[B------:R-:W-:-:S04] DEPBAR.LE SB0, 0x0\n", "W0",
       "W-"},
  };
  for (const auto& [arch, lines, from, to] : cases) {
    EXPECT_THAT(findings_in(arch, lines), IsEmpty()) << lines;
    EXPECT_THAT(findings_in(arch, replaced(lines, from, to)), testing::SizeIs(1)) << lines;
  }
}

TEST(Check, DepbarCounts) {
  const std::string lines =
      "[B------:R-:W5:-:S01] LDS R0, [R2]\n[B------:R-:W5:-:S02] LDS R3, "
      "[R2]\n[B------:R-:W-:-:S04] DEPBAR.LE SB5, 0x1\n[B------:R-:W-:-:S01] MOV R5, R0\n";
  EXPECT_THAT(findings_in("sm_90", lines), IsEmpty());
  EXPECT_THAT(findings_in("sm_90", replaced(lines, "R5, R0", "R5, R3")),
              ElementsAre(HasSubstr("R3 is read before")));
}

TEST(Check, FindsTheOtherKinds) {
  EXPECT_THAT(findings_in("sm_90",
                          "[B------:R1:W-:-:S02] STS [R2], R0\n[B------:R-:W-:-:S01] MOV R0, RZ\n"),
              ElementsAre(HasSubstr("0x10 source-overwritten: R0 is written before")));
  EXPECT_THAT(
      findings_in("sm_50",
                  "[B------:R-:W-:-:S02] FADD R0, R2, R3\n[B------:R-:W-:-:S01] FADD R4, R0, R0\n"),
      ElementsAre("0x10 short-stall: R0 is read 2 cycles after the FADD at 0x8, which takes 6 to "
                  "write it; stall 4 more before this"));
  EXPECT_THAT(
      findings_in(
          "sm_90",
          "[B------:R-:W-:-:S06] FADD R2, R2.reuse, R3\n[B------:R-:W-:-:S01] FADD R4, R2, R0\n"),
      ElementsAre(HasSubstr("0x10 stale-reuse: R2")));
}

TEST(Check, KnowsWhatSingleGenerationsAskFor) {
  const std::array<std::array<std::string_view, 3>, 3> cases = {{
      {"sm_35", "LDG.E R4, [R2]\nLDG.E R5, [R2]\nTEXDEPBAR 0x1\nIADD R0, R4, R5\n",
       "R5 is read before"},
      {"sm_90",
       "[B------:R-:W-:Y:S15] HMMA.16816.F32 R4, R8, R12, R4\n[B------:R-:W-:Y:S05] FADD R3, R7, "
       "R0\n",
       "which takes 24"},
      {"sm_50",
       "[B------:R-:W-:Y:S05] CAL .La\n[B------:R-:W-:Y:S06] MOV R3, R4\n[B------:R-:W-:Y:S05] "
       "EXIT\n.La:\n[B------:R-:W0:Y:S02] LDS R4, [R0]\n[B------:R-:W-:Y:S05] RET\n",
       "R4 is read before"},
  }};
  for (const auto& [arch, lines, message] : cases)
    EXPECT_THAT(findings_in(arch, lines), ElementsAre(HasSubstr(std::string(message)))) << lines;
}

TEST(Check, LetsAProductPauseForItsResult) {
  EXPECT_THAT(findings_in("sm_120",
                          "[B------:R-:W-:Y:S00] HMMA.16816.F16 R8, R8, R48, R56\n"
                          "[B------:R-:W-:Y:S15] MOV R0, R8\n"),
              IsEmpty());
}

TEST(Check, FindsNothingInCompiledCodeOrAfterRescheduling) {
  for (const char* name :
       {"kernels.fatbin", "moving.fatbin", "moving.debug.fatbin", "../older/sm_50.cubin",
        "../older/sm_70.cubin", "../amd/gfx600.co", "../amd/gfx803.co", "../amd/gfx90a.co",
        "../amd/gfx1100.co", "../amd/gfx1201.co"}) {
    const Binary binary = load_fixture(name);
    EXPECT_THAT(check(binary).findings, IsEmpty()) << name;
    const std::string bare = without("    s_wait", text_of(binary));
    const Buffer bytes =
        patch(binary, std::array{Replacement{name, bare}}, {}, {.reschedule = true}).bytes();
    // AMD code may get just the waits back that it had.
    EXPECT_TRUE(bytes != fixture(name) || bare != text_of(binary)) << name;
    EXPECT_THAT(check(Binary::from_bytes(bytes)).findings, IsEmpty()) << name;
  }
}

TEST(Check, TakesAnAmdListingThatNamesItsModulesSymbols) {
  const std::string text =
      kernel_text("gfx900",
                  "s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, f@rel32@lo+pc\ns_addc_u32 s1, s1, "
                  "f@rel32@hi+pc\ns_setpc_b64 s[0:1]\n");
  EXPECT_EQ(check(load_listing(text, {}, Purpose::kAnalysis)).instructions, 4U);
}

TEST(SafeByDefault, AKernelAsItWasPrintedGoesIntoANewImage) {
  const std::string amd =
      kernel_text("gfx900",
                  "ds_read_b32 v0, v1\nv_mov_b32 v2, v0\ns_endpgm\n.amdhsa_kernel k\n"
                  ".amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel\n");
  for (const std::string& text : {amd, kernel_text("sm_90", kUnawaited)}) {
    const Binary binary =
        Binary::from_bytes(assemble(text, {.scheduling = {.allow_hazards = true}}).bytes);
    EXPECT_EQ(error_of([&] { assemble(text_of(binary)); }), "no error");
  }
}

TEST(SafeByDefault, OnlyAnEditedKernelIsRefused) {
  const std::string text = kernel_text("sm_90", kUnawaited);
  EXPECT_THAT(error_of([&] { assemble(text); }),
              HasSubstr("listing:7:1: hazard: R0 is read before the LDS of line 3 has written it"));
  EXPECT_THAT(assemble_raw(text, {}), testing::SizeIs(5 * 16));
  const Binary binary =
      Binary::from_bytes(assemble(text, {.scheduling = {.allow_hazards = true}}).bytes);
  EXPECT_EQ(assemble(text_of(binary, {}, {.module = true})).bytes, image_of(binary, 0));
  EXPECT_EQ(patch_with(binary, text_of(binary)).bytes(), image_of(binary, 0));
  const std::string edited = replaced(text_of(binary), "R5", "R3");
  EXPECT_EQ(patch_refusal(binary, edited), "no error");
  EXPECT_THAT(error_of([&] { assemble(edited); }), HasSubstr("`patch` compares with the original"));
  EXPECT_THAT(error_of([] {
                assemble(kernel_text(
                    "gfx900",
                    "ds_read_b32 v0, v1\nv_mov_b32 v2, v0\ns_endpgm\n.amdhsa_kernel "
                    "k\n.amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel\n"));
              }),
              HasSubstr("listing:4:1: hazard: v0"));
}

}  // namespace
}  // namespace unkern::test
