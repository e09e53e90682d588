// Lines from other tools, given to `asm --raw`.

#include "driver/edit/editing.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Buffer pasted(const std::string& arch, std::string_view text) {
  return assemble_raw(text, {.default_arch = arch});
}

std::string paste_refusal(const std::string& arch, std::string_view text) {
  return error_of([&] { pasted(arch, text); });
}

Buffer all_code(std::string_view name) {
  const Module module = load_fixture(name).open(0);
  Buffer code;
  for (const Kernel& kernel : module.kernels()) append(code, kernel.code);
  return code;
}

TEST(Pasted, AllThatCuobjdumpPrints) {
  for (const std::string name : {"../older/sm_35", "../older/sm_50", "../older/sm_70"}) {
    const std::string text = read_text(fixture_path(name + ".txt"));
    EXPECT_TRUE(pasted("", text) == all_code(name + ".cubin")) << name;
  }
  const std::string name = "cuda12.sm_86.cubin";
  EXPECT_TRUE(pasted("", read_text(fixture_path(name + ".txt"))) == all_code(name));
}

constexpr std::string_view kLoad =
    "  /*0070*/   LDG.E R2, [R2.64] ;   /* 0x0000000602027981 */\n"
    "                                   /* 0x000ea2000c1e1900 */\n";

TEST(Pasted, AWordKeepsTheBitsThatItsTextHides) {
  EXPECT_EQ(pasted("sm_86", kLoad),
            pasted("sm_86", "[B------:R-:W2:-:S01] LDG.E R2, desc[UR6][R2.64]"));
}

TEST(Pasted, AnEditedTextCountsWithItsWordsControlCode) {
  EXPECT_EQ(pasted("sm_86", replaced(std::string(kLoad), "R2, [", "R5, desc[UR4][")),
            pasted("sm_86", "[B------:R-:W2:-:S01] LDG.E R5, desc[UR4][R2.64]"));
}

TEST(Pasted, BranchesFollowTheirLines) {
  const Buffer wanted = pasted("sm_90", "NOP\n.L0:\nNOP\nNOP\nBRA .L0");
  EXPECT_EQ(pasted("sm_90", "/*0100*/ NOP ;\n/*0110*/ NOP ;\nNOP\n/*0120*/ BRA 0x110 ;"), wanted);
  EXPECT_EQ(pasted("sm_90", "/*0100*/ NOP ;\n.L_x_1:\nNOP ;\nNOP ;\nBRA `(.L_x_1) ;"), wanted);
}

TEST(Pasted, ABranchOutOfTheLinesNeedsTheirAddress) {
  const std::string line = "/*00f0*/ @P1 BRA 0x380 ;";
  EXPECT_THAT(error_of([&] { pasted("sm_90", line); }), testing::HasSubstr("give --base 0xf0"));
  EXPECT_EQ(assemble_raw(line, {.base = 0xf0, .default_arch = "sm_90"}),
            pasted("sm_90", "@P1 BRA 0x290"));
}

TEST(Pasted, TheBracesOfAPairAreNotThoseOfAnOperand) {
  EXPECT_EQ(pasted("sm_61", "/*0008*/ { MOV R1, R2 ;\n/*0010*/ DEPBAR {0} }\n/*0018*/ DEPBAR {1};"),
            pasted("sm_61", "MOV R1, R2\nDEPBAR {0}\nDEPBAR {1}"));
}

TEST(Pasted, KeplersLastLoopNeedsNoControlWord) {
  std::string text = read_text(fixture_path("../older/sm_35.txt"));
  text = text.substr(0, text.find("/*0048*/"));
  text = text.substr(0, text.rfind("/* 0x")) + "\n/*0040*/ BRA 0x40; /* 0x12007ffffc1c003c */\n";
  for (unsigned at = 0x48; at < 0x80; at += 8)
    text += concat("/*00", at / 16, at % 16, "*/ NOP; /* 0x85800000001c3c02 */\n");
  const Buffer code = pasted("sm_35", text);
  EXPECT_EQ(code.size(), 0x80U);
  EXPECT_EQ(read_at<std::uint64_t>(code, 0x40, "loop"), 0x12007ffffc1c003cU);
}

TEST(Pasted, NoLineBetweenHeadingsIsDropped) {
  EXPECT_EQ(pasted("", "code for sm_90\nNOP\nFunction : k\n/*0000*/ EXIT ;\n......\nNOP").size(),
            48U);
}

TEST(Pasted, CuAssembler) {
  EXPECT_EQ(pasted("sm_75",
                   ".L_x_0:\n"
                   "  [B0-----:R-:W-:Y:S04]  /*0010*/      FADD R0, R1, 0f7fc00001 ;\n"
                   "  [B------:R-:W-:-:S05]  /*0020*/  @P0 BRA `(.L_x_0) ;\n"),
            pasted("sm_75",
                   ".L0:\n[B0-----:R-:W-:Y:S04] FADD R0, R1, +QNAN(0x1)\n"
                   "[B------:R-:W-:-:S05] @P0 BRA .L0"));
}

TEST(Pasted, CuAssemblersOlderPrefix) {
  EXPECT_EQ(pasted("sm_75", "[R---:B0-----:R-:W-:-:S04] IADD3 R2, R3, R4, RZ ;"),
            pasted("sm_75", "[B0-----:R-:W-:-:S04] IADD3 R2, R3.reuse, R4, RZ ;"));
  EXPECT_THAT(paste_refusal("sm_75", "[R---:B------:R-:W-:-:S04] IADD3 R2, R3, R4.reuse, RZ ;"),
              HasSubstr("disagree with the operands"));
}

TEST(Pasted, MaxasCountsBarriersFromOneAndHasAHexadecimalMask) {
  EXPECT_EQ(pasted("sm_52", "# a comment\n21:1:6:Y:d      LDS R2, [R2];\n"),
            pasted("sm_52", "[B0----5:R0:W5:Y:S13] LDS R2, [R2]"));
  EXPECT_THAT(paste_refusal("sm_52", "--:0:-:-:1 NOP;"), HasSubstr("from 1 to 6, as maxas writes"));
}

TEST(Pasted, WhatAWebPageAddsIsNamed) {
  const std::array<const char*, 3> cases[] = {
      {"sm_90", "MOV\u00a0R0, RZ", "1:4: this is a non-breaking space"},
      {"sm_90", "IADD3 R0, R1, \u22120x1, RZ", "this is a Unicode minus"},
      {"sm_90", "```asm\nNOP\n```", "1:1: this is a Markdown fence"},
      {"gfx90a", "v_mov_b32\u00a0v0, 1", "this is a non-breaking space"},
      {"gfx90a", "v_mov_b32 v0, \u22121", "this is a Unicode minus"},
      {"gfx90a", "```\ns_nop 0\n```", "this is a Markdown fence"}};
  for (const auto& [arch, text, problem] : cases)
    EXPECT_THAT(paste_refusal(arch, text), HasSubstr(problem));
}

TEST(Pasted, Triton) {
  EXPECT_EQ(
      pasted("sm_90", "Function:k\nLBB0:\n33:1:2:Y:d\tLDS R2, [R2];\n--:-:-:-:5\t@P0 BRA LBB0;\n"),
      pasted("sm_90",
             ".L0:\n[B0----5:R1:W2:Y:S13] LDS R2, [R2]\n[B------:R-:W-:-:S05] @P0 BRA .L0"));
}

TEST(Pasted, AllThatLlvmObjdumpPrints) {
  const Buffer file = fixture("../amd/gfx1201.co");
  const auto text = read_at<Elf64_Shdr>(file, section_header_offset(file, ".text"), ".text");
  const Buffer code = pasted("gfx1201", read_text(fixture_path("../amd/gfx1201.co.txt")));
  EXPECT_TRUE(std::ranges::equal(code, Bytes(file).subspan(text.sh_offset, text.sh_size)));
}

TEST(Pasted, LlvmsWordsKeepALiteralAndItsBranchesFollowTheirLines) {
  EXPECT_EQ(pasted("gfx900",
                   "\ts_mov_b32 s0, 1   // 000000001000: BE8000FF 00000001\n"
                   "\ts_nop 0\n"
                   "\ts_branch 65533    // 000000001008: BF82FFFD <k>\n"),
            pasted("gfx900", ".L0:\n.long 0xbe8000ff, 1\ns_nop 0\ns_branch .L0"));
}

TEST(Pasted, LostBitsAreNamed) {
  EXPECT_THAT(paste_refusal("sm_86", "\n/*0070*/ LDG.E R2, [R2.64] ;"),
              AllOf(HasSubstr("listing:2:"), HasSubstr("desc[")));
  EXPECT_THAT(paste_refusal("sm_90", "--:-:-:-:1\tFADD R0, R1, -QNAN;"),
              HasSubstr("hides this NaN's payload"));
  EXPECT_THAT(paste_refusal("sm_90", "/*0000*/ MOV R4, 32@lo(table) ;"),
              HasSubstr("the bits of 32@lo(table) are not in this text"));
  EXPECT_THAT(paste_refusal("gfx900", "s_nop 0 // 000000001000: BF800000\n\t\t...\n"),
              HasSubstr("has left out zeros here"));
}

TEST(Pasted, AWholeListingIsNoKernel) {
  const std::string text =
      "\t.headerflags\t@\"EF_CUDA_SM90\"\n\t.section\t.text.k,\"ax\",@progbits\nk:\n/*0000*/ EXIT "
      ";\n";
  const auto advice = AllOf(HasSubstr(":1: this is another tool's text"), HasSubstr("`unkern dis`"),
                            HasSubstr("`unkern asm --raw`"));
  EXPECT_THAT(error_of([&] { assemble(text); }), advice);
  EXPECT_THAT(patch_refusal(load_fixture("small.sm_90a.cubin"), text), advice);
}

}  // namespace
}  // namespace unkern::test
