#include <random>

#include "support/source.h"
#include "target/amdgpu/gcn/dwords.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

void expect_same(std::string_view processor, std::string_view written, std::string_view printed) {
  const Gpu gpu(processor);
  EXPECT_EQ(gpu.listing(gpu.assemble(written)), concat("    ", printed, "\n"));
}

TEST(Assembler, ChoosesTheShortestEncodingThatFits) {
  expect_same("gfx900", "v_add_f32 v0, s1, v2", "v_add_f32_e32 v0, s1, v2");
  expect_same("gfx900", "v_add_f32 v0, v1, s2", "v_add_f32_e64 v0, v1, s2");
  expect_same("gfx900", "v_add_f32 v0, -v1, abs(v2)", "v_add_f32_e64 v0, -v1, |v2|");
  expect_same("gfx900", "v_fma_f32_e64 v0, v1, v2, v3", "v_fma_f32 v0, v1, v2, v3");
  expect_same("gfx900", "v_mov_b32 v0, v1 row_shr:1 bound_ctrl:0",
              "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1");
  expect_same("gfx900", "v_mov_b32 v0, v1 src0_sel:BYTE_1",
              "v_mov_b32_sdwa v0, v1 dst_sel:DWORD dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1");
}

TEST(Assembler, TakesOtherSpellings) {
  expect_same("gfx900", "V_ADD_F32_E32 V0,VCC_LO , v[2]", "v_add_f32_e32 v0, vcc_lo, v2");
  expect_same("gfx900", "global_load_dword v0, v[2 : 3], OFF slc offset: -0x10 GLC",
              "global_load_dword v0, v[2:3], off offset:-16 glc slc");
  expect_same("gfx900", "s_waitcnt lgkmcnt(0) & vmcnt(0x11)", "s_waitcnt vmcnt(17) lgkmcnt(0)");
  expect_same("gfx900", "s_waitcnt 0", "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)");
  expect_same("gfx900", "s_getreg_b32 s0, hwreg(1, 0, 32)", "s_getreg_b32 s0, hwreg(HW_REG_MODE)");
  expect_same("gfx900", "v_cmp_eq_u32 v0, v1", "v_cmp_eq_u32_e32 vcc, v0, v1");
  expect_same("gfx900", "s_load_dword s0, s[0:1]", "s_load_dword s0, s[0:1], 0x0");
  expect_same("gfx900", "image_load v0, v[2:3], s[0:7] dmask:1",
              "image_load v0, v2, s[0:7] dmask:0x1");
  expect_same("gfx1030", "image_load v0, v[2:3], s[0:7] dmask:1 dim:2D",
              "image_load v0, v[2:3], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D");
  expect_same("gfx1030", "v_pk_add_f16 v0, v1, v2 op_sel:[0,0] op_sel_hi:[1,1]",
              "v_pk_add_f16 v0, v1, v2");
  expect_same("gfx1100", "v_add_f16 v0, v1, v2 ; a comment", "v_add_f16_e32 v0.l, v1.l, v2.l");
}

TEST(Assembler, APlainRegisterLeavesItsHalfToOpSel) {
  expect_same("gfx1100", "v_fma_f16 v200, v1, s2, v3 op_sel:[1,1,0,1]",
              "v_fma_f16 v200.h, v1.h, s2, v3.l op_sel:[1,1,0,1]");
  expect_same("gfx1100", "v_add_f16 v0, v1, v2 op_sel:[1,0,1]",
              "v_add_f16_e64 v0.h, v1.h, v2.l op_sel:[1,0,1]");
  expect_same("gfx1100", "v_add_f16 v200, v1, v2", "v_add_f16_e64 v200.l, v1.l, v2.l");
  EXPECT_THAT(Gpu("gfx1100").refusal("v_fma_f16 v0.l, v1.l, s2, v3.l op_sel:[1,0,0,0]"),
              HasSubstr("1:17: the operands and the modifiers do not agree"));
}

TEST(Assembler, TakesOlderNamesAsLlvmMcDoes) {
  expect_same("gfx1201", "s_add_u32 s0, s1, s2", "s_add_co_u32 s0, s1, s2");
  expect_same("gfx1201", "V_MAX_F32_E64 v0, v1, v2", "v_max_num_f32_e64 v0, v1, v2");
  expect_same("gfx1100", "ds_read_b32 v0, v1", "ds_load_b32 v0, v1");
  expect_same("gfx1100", "v_mov_b32 v0, v1 row_shr:1 bound_ctrl:0",
              "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf");
}

TEST(Assembler, WorksOutExpressions) {
  expect_same("gfx900", "s_mov_b32 s0, 1 + 2 * 3 | 8", "s_mov_b32 s0, 15");
  expect_same("gfx900", "s_add_u32 s0, -(1<<4), ~0x100", "s_add_u32 s0, -16, 0xfffffeff");
  expect_same("gfx900", "s_mov_b32 s0, -7/2 - 9 % 4", "s_mov_b32 s0, -4");
  expect_same("gfx900", "global_load_dword v[1+1], [v4, v5], off offset:4 * 4 glc",
              "global_load_dword v2, v[4:5], off offset:16 glc");
  expect_same("gfx900", "s_mov_b32 s[010], 010", "s_mov_b32 s8, 8");
  expect_same("gfx900", "s_mov_b64 [s0,s1], s[2*2:2*2+1]", "s_mov_b64 s[0:1], s[4:5]");
  const Gpu gpu("gfx900");
  for (const char* line : {"s_mov_b32 s0, 1/0", "s_mov_b32 s0, (1", "s_mov_b64 [s0,s2], 0"})
    EXPECT_THAT(gpu.refusal(line), HasSubstr("k.s:1:"));
}

TEST(Assembler, AShortInstructionIsNotTakenForTheStartOfALongOne) {
  const Gpu gpu("gfx1250");
  const std::string lines =
      "    v_wmma_ld_scale_paired_b32 v1, v2\n"
      "    s_nop 0\n"
      "    v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7], v1, v2\n";
  EXPECT_EQ(gpu.listing(gpu.assemble(lines + lines)), lines + lines);
}

TEST(Assembler, MakesAConstantInlineWhereItCan) {
  expect_same("gfx900", "v_mov_b32 v0, 0x3f800000", "v_mov_b32_e32 v0, 1.0");
  expect_same("gfx900", "v_mov_b32 v0, 0xffffffff", "v_mov_b32_e32 v0, -1");
  expect_same("gfx900", "v_mov_b32 v0, 0.0", "v_mov_b32_e32 v0, 0");
  expect_same("gfx900", "v_mov_b32 v0, 1.5", "v_mov_b32_e32 v0, 0x3fc00000");
  expect_same("gfx900", "v_add_f16 v0, 0.1, v1", "v_add_f16_e32 v0, 0x2e66, v1");
  expect_same("gfx900", "v_ceil_f64 v[0:1], 1.5", "v_ceil_f64_e32 v[0:1], 0x3ff80000");
  expect_same("gfx900", "v_fma_f32 v0, 0x3f800000, v1, v2", "v_fma_f32 v0, 1.0, v1, v2");
  expect_same("gfx1250", "v_ceil_f64 v[0:1], 0.1", "v_ceil_f64_e32 v[0:1], 0x3fb999999999999a");
}

TEST(Assembler, SaysWhereAndWhy) {
  const Gpu gpu("gfx900");
  EXPECT_THAT(gpu.refusal("s_nop 0\n v_ad_f32 v0, v1, v2"),
              HasSubstr("k.s:2:2: gfx900 has no instruction `v_ad_f32`; did you mean `v_add_f32`"));
  EXPECT_THAT(gpu.refusal("s_mov_b64 s[1:2], 0"),
              HasSubstr("k.s:1:11: s_mov_b64 takes s[0:1] to s[100:101] in steps of 2"));
  EXPECT_THAT(gpu.refusal("v_mov_b32 v0"), HasSubstr("k.s:1:13: v_mov_b32 takes another operand"));
  EXPECT_THAT(gpu.refusal("v_mov_b32 v0, vcc"), HasSubstr("here, found vcc"));
  EXPECT_THAT(gpu.refusal("v_fma_f32 v0, 1.5, v1, v2"),
              HasSubstr("inline constant here, found 1.5"));
  EXPECT_THAT(gpu.refusal("v_ceil_f64 v[0:1], 0.1"), HasSubstr("found 0.1"));
  EXPECT_THAT(gpu.refusal("v_add_f16 v0, 0x12345, v1"), HasSubstr("found 0x12345"));
  EXPECT_THAT(gpu.refusal("s_add_u32 s0, 100, 200"),
              HasSubstr("1:20: an instruction holds one literal"));
  EXPECT_THAT(gpu.refusal("s_mov_b32 s0, -s1"), HasSubstr("no such sign"));
  EXPECT_THAT(gpu.refusal("global_load_dword v0, v[2:3], off offset:4096"),
              HasSubstr("1:35: global_load_dword takes a number from -4096 to 4095 here"));
  EXPECT_THAT(gpu.refusal("flat_load_dword v0, v[2:3] glc glc"), HasSubstr("said this already"));
  EXPECT_THAT(gpu.refusal("s_waitcnt vmcnt(64)"), HasSubstr("found vmcnt(64)"));
  EXPECT_THAT(gpu.refusal("s_mov_b32 s0, table"), HasSubstr("bare code has no symbols"));
  EXPECT_THAT(gpu.refusal(".inst 0x100000000"), HasSubstr("expected a word of 32 bits"));
  EXPECT_THAT(Gpu("gfx1030").refusal("image_load v0, v[2:3], s[0:7] dmask:3 dim:2D"),
              HasSubstr("1:12: image_load takes v[0:1] to v[254:255] here, found v0"));
}

TEST(Assembler, SpelledOutBitsCannotUndoAnEdit) {
  EXPECT_THAT(Gpu("gfx900").refusal("s_mov_b32 s0, s1 bits[7:0]=0x2"),
              HasSubstr("would make this another instruction"));
}

TEST(Assembler, WaveSizeSaysHowWideAMaskIs) {
  EXPECT_EQ(Gpu("gfx1030").text("7d840300"), "v_cmp_eq_u32_e32 vcc_lo, v0, v1");
  EXPECT_EQ(Gpu("gfx1030.wave64").text("7d840300"), "v_cmp_eq_u32_e32 vcc, v0, v1");
  EXPECT_EQ(Gpu("gfx1250.wave64").refusal("s_nop 0"), "gfx1250 has no wave64");
}

TEST(Assembler, HandsBackSymbols) {
  const Gpu gpu("gfx1250");
  gcn::Assembler assembler(*gpu.table.gcn(), gcn::Wave::k32);
  const gcn::Encoded low = assembler.assemble("s_add_co_u32 s0, s0, table@rel32@lo + 4");
  EXPECT_EQ(low.size, 8);
  EXPECT_EQ(low.fixup.value().kind, gcn::Fixup::Kind::kLiteral32);
  EXPECT_EQ(low.fixup.value().offset, 4);
  EXPECT_EQ(low.fixup.value().expression, "table@rel32@lo + 4");
  EXPECT_EQ(assembler.assemble("s_add_nc_u64 s[0:1], s[0:1], table@rel64+4").size, 12);

  gcn::Printer printer(*gpu.table.gcn(), gcn::Wave::k32);
  TextBuffer text;
  printer.print_source(printer.decoder().decode(code_of("a980fe00 00000500 00000000")), text,
                       ".L1-.L0");
  EXPECT_EQ(text.view(), "s_add_nc_u64 s[0:1], s[0:1], lit64(.L1-.L0)");
  EXPECT_EQ(assembler.assemble(text.view()).fixup.value().kind, gcn::Fixup::Kind::kLiteral64);
}

TEST(Labels, FollowTheirInstructions) {
  const Gpu gpu("gfx900");
  const std::string listing =
      ".L0:\n    s_cbranch_scc1 .L1\n    v_mov_b32_e32 v0, 0x100\n    s_branch .L0\n.L1:\n";
  EXPECT_EQ(gpu.assemble(listing), code_of("bf850003 7e0002ff 00000100 bf82fffc"));
  EXPECT_EQ(gpu.listing(gpu.assemble(listing)), listing);
  // Into the middle of an instruction.
  EXPECT_THAT(gpu.text("bf820001 7e0002ff 00000100"), testing::StartsWith("s_branch 1\n"));
  EXPECT_EQ(gpu.refusal("s_branch nowhere"), "k.s:1:10: there is no label `nowhere`");
  EXPECT_EQ(gpu.refusal("a:\na: s_nop 0"), "k.s:2:1: there is a label of this name already");
}

TEST(Labels, ABranchThatDoesNotReachIsAnError) {
  const Gpu gpu("gfx900");
  std::string text = "s_branch far\n";
  for (int i = 0; i < 32767; ++i) text += ".long 0\n";
  EXPECT_EQ(read_at<std::uint32_t>(gpu.assemble(text + "far:"), 0, "a branch"), 0xbf827fffU);
  EXPECT_THAT(gpu.refusal(text + "s_nop 0\nfar:"),
              HasSubstr("k.s:1:10: the branch does not reach"));
}

TEST(Assembler, SurvivesDamagedLines) {
  const Gpu gpu("gfx1201");
  const std::string cases = read_text(source_path("tests/target/amdgpu/gcn/cases/gfx1201.txt"));
  constexpr std::string_view kCharacters = " ,:[]()|-\"0x.&v";
  gcn::Assembler assembler(*gpu.table.gcn(), gcn::Wave::k32);
  gcn::Printer printer(*gpu.table.gcn(), gcn::Wave::k32);
  std::mt19937 random(3);
  for (const std::string_view line : split(cases, '\n')) {
    for (int trial = 0; trial < 6; ++trial) {
      std::string text(line.substr(line.find("  ") + 2));
      const std::size_t at = text.size() - random() % (text.size() / 2);
      const std::size_t count = trial == 0 ? text.size() : random() % 2;
      text.replace(at, count, kCharacters.substr(random() % kCharacters.size(), 1));
      try {
        const gcn::Encoded encoded = assembler.assemble(text);
        TextBuffer again;
        EXPECT_TRUE(printer.print_llvm(printer.decoder().decode(encoded.bytes()), again)) << text;
      } catch (const Fault& fault) {
        EXPECT_TRUE(fault.at >= text.data() && fault.at <= text.data() + text.size()) << text;
      }
    }
  }
}

}  // namespace
}  // namespace unkern::test
