#include <gmock/gmock.h>

#include "target/nvidia/sass/words.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kLoop =
    ".L0:\n"
    "    [B------:R-:W2:-:S01]       LDG.E R0, desc[UR4][R2.64+-0x10] ;\n"
    "    [B--2---:R-:W-:Y:S04]       FADD R5, -R0, 0.5 ;\n"
    "    [B------:R-:W-:-:S05]  @!P0 BRA .L0 ;\n";

std::string reprinted(std::string_view text, const char* arch = "sm_90") {
  const Table table = table_for(arch);
  return listing_of(words_of(text, table), table);
}

std::string refusal(std::string_view text, const char* arch = "sm_90") {
  return error_of([&] { words_of(text, table_for(arch)); });
}

TEST(Assembler, ReadsWhatThePrinterWrites) { EXPECT_EQ(reprinted(kLoop), kLoop); }

TEST(Assembler, ReadsWhatPeopleSaveAndType) {
  EXPECT_EQ(reprinted("\xef\xbb\xbf// \xd1\x86\xd0\xb8\xd0\xba\xd0\xbb\r\n"
                      ".version 1\r\n.TARGET sm_90a\r\n\r\n/* two\r\nlines */\r\n"
                      "top:\t[b------:r-:w2:-:s01] ldg.e r0,desc[ur4][r2.64 - 16]\r\n"
                      "[B--2---:R-:W-:Y:S04]FADD R5 , -R0 , /* half */ 5e-1;\r"
                      "[B------:R-:W-:-:S05] @!p0 bra top"),
            kLoop);
}

TEST(Assembler, BranchesFollowAnInsertedLine) {
  const std::string nop = "    [B------:R-:W-:Y:S00]       NOP ;\n";
  std::string text(kLoop);
  text.insert(text.find("    [B--2"), nop);
  EXPECT_EQ(reprinted(nop + text), nop + text);
}

TEST(Assembler, SpellsOutTheBitsThatTheVendorHides) {
  for (const char* line : {"    [B------:R-:W2:-:S01]       LDG.E R0, desc[UR6][R2.64] ;\n",
                           "    [B------:R-:W-:-:S01]       MOV R0, R1 bits[66:64]=0x7 ;\n",
                           "    [B------:R-:W-:-:S01]       FADD R0, R1, -QNAN(0x123) ;\n",
                           "    .inst 0xffffffffffffffffffffffffffffffff\n"}) {
    EXPECT_EQ(reprinted(line, "sm_86"), line);
  }
  EXPECT_THAT(refusal("LDG.E R0, [R2.64] ;", "sm_86"), HasSubstr("write `desc[UR4][R2.64]`"));
}

TEST(Assembler, TakesAMisalignedPairOnlyWithItsBitsSpelledOut) {
  EXPECT_THAT(refusal("LDS.128 R6, [R2] ;"),
              StartsWith("k.sass:1:9: `R6` is misaligned: it stands for 4 registers"));
  EXPECT_THAT(refusal("DADD R2, R4, R7 ;"), StartsWith("k.sass:1:14: `R7` is misaligned"));
  const char* line = "    [B------:R-:W-:-:S01]       DADD R2, RZ, R7 bits[64]=0x1 ;\n";
  EXPECT_EQ(reprinted(line), line);
}

TEST(Assembler, AnAddressOfZeroNeedsNoHiddenBits) {
  const char* line = "    [B------:R-:W0:-:S01]       LDS R5, [RZ] ;\n";
  EXPECT_EQ(isa::to_hex(words_of(line, table_for("sm_80")).at(0), 32),
            "0x000e22000000080000000000ff057984");
}

TEST(Assembler, ShowsThePlaceOfAnErrorAndTheFormsThatWouldFit) {
  EXPECT_THAT(refusal("NOP ;\n\tIADD3 R1, R2, P0, RZ ; // sum\n"),
              StartsWith("k.sass:2:16: no form of IADD3 takes `P0` here\n"
                         " IADD3 R1, R2, P0, RZ ; // sum\n"
                         "               ^\n"
                         "  these forms would fit up to there:\n"
                         "  IADD3 Ra, "));
}

TEST(Assembler, ReportsEveryErrorInOrder) {
  EXPECT_THAT(refusal("loop:\nBRA lop\n.registers many\nDADD R2, R2, 0.1\n[B] NOP\n"),
              testing::ContainsRegex(":2:5: there is no label `lop`; did you mean `loop`.*:3:12: "
                                     "expected a number.*:4:14: `0.1` does not fit.*:5:1: "));
}

TEST(Assembler, NamesTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"IADD4 R1, R2 ;", "1:1: sm_90 has no instruction `IADD4`; did you mean `IADD3`?"},
      {"MOV R256, R1 ;", "1:5: `R256` does not fit: MOV takes R0 to R254 or RZ here"},
      {"MOV R1, 0x100000000 ;", "1:9: `0x100000000` does not fit"},
      {"BRA .L7 ;", "1:5: there is no label `.L7`"},
      {"a:\na:", "2:1: the label `a` is defined twice"},
      {"R1:", "1:1: `R1` would read as a register or a number"},
      {"NOP ; NOP ;", "1:5: one instruction a line"},
      {"[B------:R-:W-:-:S16] NOP ;", "1:1: expected a prefix like"},
      {"[B------:R-:W-:-:S13] NOP ;", "1:1: a stall of 0 or above 11 needs `Y`"},
      {"MOV R1, R2 bits[16]=0x0 ;", "1:1: the given bits contradict the instruction's text"},
      {"MOV R1, R2 bits[105]=0x1 ;", "1:12: the prefix sets these bits"},
      {".inst 12z", "1:7: expected one word"},
      {".target sm_80", "1:9: this code is for sm_80, not sm_90"},
      {".version 3", "1:10: this release reads listings up to version 2"},
      {".L0", "1:1: `.L0` is no directive"},
      {"NOP ; /* open", "1:7: this comment is never closed"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(refusal(text), StartsWith(std::string("k.sass:") + message));
  }
}

}  // namespace
}  // namespace unkern::test
