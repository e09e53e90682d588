// An edit answers for what it has changed, and for nothing else.

#include <unkern/analysis.h>

#include "driver/edit/editing.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

/// A kernel as somebody else has built it, hazards and all.
class Shipped {
 public:
  Shipped(std::string_view arch, std::string_view lines)
      : binary_(Binary::from_bytes(assemble(concat(".target ", arch, "\n.kernel k\n", lines),
                                            {.scheduling = {.allow_hazards = true}})
                                       .bytes)) {}

  const Binary& binary() const { return binary_; }
  std::string with(std::string_view from, std::string_view to) const {
    return replaced(text_of(binary_), from, to);
  }
  /// The listing with these lines before each that has the text.
  std::string before(std::string_view text, std::string_view lines) const {
    return map_lines(text_of(binary_), [&](const std::string& line) {
      return line.find(text) != std::string::npos ? concat(lines, "\n", line) : line;
    });
  }
  std::string refusal(std::string_view listing) const { return patch_refusal(binary_, listing); }
  bool takes(std::string_view listing, SchedulingOptions scheduling = {}) const {
    return error_of([&] {
             patch(binary_, std::array{Replacement{"k.sass", listing}}, {}, scheduling);
           }) == "no error";
  }

 private:
  Binary binary_;
};

constexpr std::string_view kAmdEnd =
    "s_endpgm\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n"
    ".end_amdhsa_kernel\n";

TEST(OldHazards, BlockAnEditOnlyIfItMakesThemWorse) {
  const Shipped kernel("sm_90",
                       "MOV R2, RZ\n[B------:R-:W-:Y:S03] FADD R0, R2, R2\n"
                       "[B------:R-:W-:Y:S06] FADD R3, R0, R0\nEXIT\n");
  ASSERT_THAT(check(kernel.binary()).findings, testing::SizeIs(1));
  EXPECT_TRUE(kernel.takes(kernel.before("EXIT", "NOP")));
  EXPECT_THAT(kernel.refusal(kernel.with("S03", "S02")), HasSubstr("hazard: R0 is read 2 cycles"));
}

TEST(OldHazards, APairThatComesCloserThanTheEvidenceIsRefused) {
  const Shipped kernel("sm_90",
                       "MOV R2, RZ\n[B------:R-:W-:Y:S15] VIMNMX3 R0, R2, R2, R2, PT\n"
                       "[B------:R-:W-:Y:S06] BMSK R3, R0, R2\nEXIT\n");
  const std::string closer = kernel.with("S15", "S03");
  EXPECT_THAT(kernel.refusal(closer), HasSubstr("known to be safe"));

  const Checked checked = check(load_listing(closer), {}, Unchecked::kListed);
  EXPECT_THAT(checked.findings, IsEmpty());
  ASSERT_THAT(checked.left_unchecked, testing::SizeIs(checked.unchecked));
  EXPECT_EQ(checked.left_unchecked.at(0).kind, "unproven-distance");
}

TEST(OldHazards, ThatAreGoneDoNotExcuseOneBetweenLinesThatWereKept) {
  constexpr std::string_view kSecond = "buffer_load_dword v0, s[0:3], 0 offen offset:256 lds";
  const Shipped kernel("gfx900",
                       concat("s_mov_b32 m0, 0\ns_nop 4\n"
                              "buffer_load_dword v0, s[0:3], 0 offen lds\n"
                              "s_mov_b32 m0, 0x400\ns_nop 4\n",
                              kSecond, "\ns_waitcnt vmcnt(1)\nds_read_b32 v2, v0\n", kAmdEnd));
  EXPECT_TRUE(kernel.takes(kernel.before("ds_read", "s_nop 0")));
  EXPECT_THAT(text_of(patched(kernel.binary(), kernel.with(kSecond, ""))),
              HasSubstr("s_waitcnt vmcnt(0)\n    ds_read_b32"));
}

TEST(AmdWaits, AreNotedWhereTheyReplaceALine) {
  const Shipped kernel("gfx1100", concat("s_clause 0x1\nglobal_load_b32 v2, v[0:1], off\n"
                                         "global_load_b32 v3, v[0:1], off\n",
                                         kAmdEnd));
  EXPECT_THAT(patch_with(kernel.binary(), kernel.before("b32 v3", "v_mov_b32 v4, 0")).notes(),
              testing::Contains(HasSubstr("put `s_nop 0` in place of this line")));
}

TEST(AmdWaits, AreGivenToNewLinesAndNotPutBackForOldOnes) {
  const Shipped kernel("gfx900", concat("ds_read_b32 v1, v0\ns_waitcnt lgkmcnt(0)\n"
                                        "v_mov_b32 v2, v1\n",
                                        kAmdEnd));
  const std::string added = kernel.before("s_endpgm", "ds_read_b32 v3, v0\nv_mov_b32 v4, v3");
  EXPECT_THAT(text_of(patched(kernel.binary(), added)),
              HasSubstr("v3, v0\n    s_waitcnt lgkmcnt(0)\n"));
  EXPECT_THAT(error_of([&] { assemble(added); }), HasSubstr("hazard: v3"));
  EXPECT_THAT(kernel.refusal(kernel.with("s_waitcnt lgkmcnt(0)", "")), HasSubstr("hazard: v1"));
  EXPECT_THAT(kernel.refusal(kernel.with("lgkmcnt(0)", "lgkmcnt(1)")), HasSubstr("hazard: v1"));
}

TEST(Slips, AreRefusedUnlessAllowed) {
  const Shipped kernel("sm_90",
                       ".param 0, 8\n.shared 2048\nS2R R0, SR_TID.X\nLDC.64 R2, c[0x0][0x210]\n"
                       "LDS.128 R4, [R0+0x10]\nSTS [R0], R4\nEXIT\n");
  const std::pair<std::string, const char*> cases[] = {
      {kernel.with("[R0], R4", "[R0], R9"), "no path to here has written it"},
      {kernel.with("[R0+0x10]", "[R0+0x14]"), "no multiple of 16"},
      {kernel.before("STS", "LDS.64 R8, [R0+0x4]"), "no multiple of 8"},
      {kernel.with("0x210]", "0x218]"), "which end at 8"},
      {kernel.before("EXIT", "STL [RZ], R0"), "has no frame"},
      {kernel.with(".shared 2048", ".shared 65536"), "static shared memory"},
  };
  for (const auto& [listing, message] : cases) {
    EXPECT_THAT(kernel.refusal(listing), HasSubstr(message));
    EXPECT_TRUE(kernel.takes(listing, {.allow_hazards = true})) << message;
  }
  EXPECT_TRUE(kernel.takes(kernel.with("[R0+0x10]", "[R0+0x20]")));
}

TEST(Slips, OfAlignmentAreJudgedByAccessesThroughTheSameValue) {
  const Shipped kernel("sm_90",
                       ".shared 2048\nS2R R0, SR_TID.X\nS2R R1, SR_TID.Y\nLDS.128 R4, [R0]\n"
                       "LDS R8, [R1]\nLDS R10, [R1+0x4]\nEXIT\n");
  EXPECT_THAT(kernel.refusal(kernel.with("R4, [R0]", "R12, [R0+0x4]")),
              HasSubstr("no multiple of 16"));
  const std::string wider = kernel.with("LDS R8", "LDS.64 R8");
  EXPECT_TRUE(kernel.takes(wider));
  EXPECT_THAT(kernel.refusal(replaced(wider, "LDS R10", "LDS.64 R10")),
              HasSubstr("cannot both be aligned"));
  EXPECT_TRUE(kernel.takes(
      replaced(kernel.before("LDS.128", "IADD3 R0, R0, -0x4, RZ"), "[R0]", "[R0+0x4]")));
}

TEST(Slips, ReadWhatAnAmdKernelIsNotGiven) {
  const Shipped kernel("gfx906", kAmdEnd);
  const auto with_line = [&](std::string_view line) { return kernel.before("s_endpgm", line); };
  EXPECT_THAT(kernel.refusal(with_line("v_fmac_f32 v7, v0, v0")), HasSubstr("v7 is read"));
  EXPECT_THAT(kernel.refusal(with_line("v_mov_b32 v1, s1")), HasSubstr("s1 is read"));
  EXPECT_TRUE(kernel.takes(with_line("v_writelane_b32 v7, s0, 0")));
}

TEST(Slips, OfACalleeNeedAStack) {
  const auto calling = [](std::string_view line) {
    return Shipped("sm_90", concat("MOV R1, c[0x0][0x28]\nMOV R20, .back\nMOV R21, RZ\n"
                                   "CALL.REL.NOINC $k$f\n.back:\nEXIT\n$k$f:\n",
                                   line, "RET.REL.NODEC R20 0x0\n"));
  };
  const auto spilling = [](const Shipped& kernel) { return kernel.before("RET", "STL [R1], R20"); };
  const Shipped plain = calling("");
  EXPECT_THAT(plain.refusal(spilling(plain)), HasSubstr("has no frame"));
  // So a function that calls itself is compiled.
  const Shipped recursive = calling("STL [R1+0x4], R21\n");
  EXPECT_TRUE(recursive.takes(spilling(recursive)));
  EXPECT_EQ(error_of([&] { assemble(spilling(recursive)); }), "no error");
}

TEST(Slips, LeaveNoSpillPastTheFrame) {
  const Shipped kernel("sm_90", ".frame 16\nMOV R1, c[0x0][0x28]\nSTL [R1+0x8], R1\nEXIT\n");
  const std::string less = kernel.with(".frame 16", ".frame 8");
  EXPECT_THAT(kernel.refusal(replaced(less, "R1+0x8", "R1+0xc")), HasSubstr("frame shrinks"));
  EXPECT_TRUE(kernel.takes(replaced(less, "R1+0x8", "R1+0x4")));
}

TEST(Slips, ThatCompiledCodeSeemsToMakeMayStay) {
  const Shipped kernel("sm_90", "S2R R0, SR_TID.X\nLDS.64 R4, [R0+0x4]\nSTS [R0], R9\nEXIT\n");
  EXPECT_TRUE(kernel.takes(kernel.before("STS", "NOP")));
  EXPECT_TRUE(kernel.takes(kernel.with("[R0+0x4]", "[R0+0xc]")));
  EXPECT_TRUE(kernel.takes(kernel.before("STS", "@P3 MOV R6, RZ")));
}

TEST(Rescheduling, InsertsTheNopsThatALongLatencyNeeds) {
  const Shipped kernel("sm_80", "DMMA.884 R4, R8, R10, R4\nDADD R2, R4, R4\nEXIT\n");
  const Shipped product("sm_80", "HMMA.16816.F32 R4, R8, R12, R4\nFADD R2, R7, R7\nEXIT\n");
  EXPECT_THAT(check(kernel.binary()).findings, IsEmpty());
  EXPECT_THAT(check(product.binary()).findings, IsEmpty());
  // The compiler gives no scoreboard to a product of halves here.
  EXPECT_THAT(text_of(product.binary()),
              testing::ContainsRegex("R-:W-:.:S..] +HMMA[^\n]*\n[^\n]*NOP ;\n"));
}

}  // namespace
}  // namespace unkern::test
