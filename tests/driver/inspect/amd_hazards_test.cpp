// Unless a comment says otherwise, the lines that are expected are those that llc 22 inserts.

#include "driver/inspect/kernels.h"
#include "support/strings.h"

namespace unkern::test {
namespace {

// Lines are parted by `;`. One that starts with `+` is to be added, and one with `-` to be
// replaced.
std::string lines_without(char mark, std::string_view lines) {
  std::string text;
  for (std::string_view line : split(lines, ';')) {
    line = trim(line);
    if (line[0] != mark)
      text += concat("    ", line.substr(line[0] == '+' || line[0] == '-' ? 1 : 0), "\n");
  }
  return text;
}

// An arch that ends in `/64` has waves of that size.
Binary amd_code(std::string_view arch, std::string_view lines, bool reschedule = false) {
  constexpr std::string_view kWave64 =
      ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n"
      ".amdhsa_wavefront_size32 0\n.end_amdhsa_kernel\n";
  const std::string_view processor = take_until(arch, '/');
  const std::string text = kernel_text(processor, concat(arch.empty() ? "" : kWave64, lines));
  AssembleOptions options;
  options.scheduling = {.allow_hazards = true, .reschedule = reschedule};
  return load_listing(text, options);
}

std::vector<std::string> amd_findings(std::string_view arch, std::string_view lines) {
  std::vector<std::string> found;
  for (const Finding& finding : check(amd_code(arch, lines_without('+', lines))).findings)
    found.push_back(concat(Hex{finding.offset}, " ", finding.kind, ": ", finding.message));
  return found;
}

struct AmdCase {
  std::string_view arch;
  std::string_view lines;
  bool is_finding = true;  // or only unchecked
};

void expect_mended(std::initializer_list<AmdCase> cases) {
  for (const auto& [arch, lines, is_finding] : cases) {
    SCOPED_TRACE(concat(arch, ": ", lines));
    const std::string bare = lines_without('+', lines);
    const std::string whole = lines_without('-', lines);
    const Binary expected = amd_code(arch, whole);
    EXPECT_EQ(check(amd_code(arch, bare)).findings.empty(), bare == whole || !is_finding);
    EXPECT_THAT(check(expected).findings, IsEmpty());
    EXPECT_EQ(text_of(amd_code(arch, bare, /*reschedule=*/true)), text_of(expected));
  }
}

TEST(AmdHazards, SayWhatIsWrongAndWhatMendsIt) {
  EXPECT_THAT(
      amd_findings(
          "gfx90a",
          "global_load_dword v0, v[2:3], off; global_load_dword v1, v[2:3], off; v_mov_b32 v4, v0"),
      ElementsAre(HasSubstr("put `s_waitcnt vmcnt(1)` before this")));
  EXPECT_THAT(amd_findings("gfx900", "v_mov_b32 v0, 1; s_nop 0; v_mov_b32_dpp v1, v0 row_shl:1"),
              ElementsAre(HasSubstr("0x8 missing-wait-states: v0 is read 1 wait state after")));
  EXPECT_THAT(
      amd_findings("gfx1100",
                   "s_nop 0; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS); v_mov_b32 v5, 1; s_endpgm"),
      ElementsAre(HasSubstr("0x8 freed-register")));
  EXPECT_THAT(amd_findings("gfx900", "v_add_f32 v0, s1, s2 unchecked"),
              ElementsAre(HasSubstr("constant-bus: this reads 2")));
  EXPECT_THAT(amd_findings("gfx1030", "v_fma_f32 v0, s1, s2, 0x1234 unchecked"),
              ElementsAre(HasSubstr("constant-bus: this reads 3")));
  EXPECT_THAT(
      amd_findings("gfx1250",
                   "v_dual_cndmask_b32 v3, v3, v6, s8 :: v_dual_cndmask_b32 v4, v4, v9, s9"),
      IsEmpty());
}

TEST(AmdHazards, ANopMayStandAnywhereInCompiledCode) {
  for (const char* name : {"../amd/gfx90a.co", "../amd/gfx1100.co", "../amd/gfx1201.co"}) {
    const Binary binary = load_fixture(name);
    std::string text;
    for (const std::string whole = text_of(binary);
         const std::string_view line : split(whole, '\n')) {
      const bool announces =
          line.starts_with("    s_clause") || line.starts_with("    s_delay_alu");
      text += concat(line, announces || line.starts_with("    global_") ? "\n    s_nop 0\n" : "\n");
    }
    const Buffer bytes = patch(binary, std::array{Replacement{name, text}}).bytes();
    EXPECT_NE(bytes, fixture(name)) << name;
    EXPECT_THAT(check(Binary::from_bytes(bytes)).findings, IsEmpty()) << name;
  }
}

// clang-format off
TEST(AmdHazards, CountersComeDownInOrderOnlyForOneKind) {
  expect_mended({
      {"gfx1201", "s_load_b32 s2, s[0:1], 0x0; s_load_b32 s3, s[0:1], 0x4; s_wait_kmcnt 0x1; +s_wait_kmcnt 0x0; s_mov_b32 s4, s2"},
      {"gfx1030", "ds_read_b32 v0, v2; ds_read_b32 v1, v2; +s_waitcnt lgkmcnt(1); v_not_b32 v3, v0"},
      {"gfx1030", "ds_read_b32 v0, v2; s_load_dword s2, s[0:1], 0x0; ds_read_b32 v1, v2; +s_waitcnt lgkmcnt(0); v_not_b32 v3, v0"},
      {"gfx900", "flat_load_dword v2, v[0:1]; flat_load_dword v4, v[0:1]; +s_waitcnt vmcnt(0) lgkmcnt(0); v_not_b32 v3, v2"},
      {"gfx803", "flat_load_dword v2, v[0:1]; s_waitcnt vmcnt(0); +s_waitcnt lgkmcnt(0); v_not_b32 v3, v2", false},
      {"gfx1100", "global_load_b32 v0, v[2:3], off; global_load_b32 v0, v[4:5], off"},
      {"gfx1201", "global_load_b32 v0, v[2:3], off; +s_wait_loadcnt 0x0; global_load_b32 v0, v[4:5], off"},
      {"gfx1100", "global_load_b32 v0, v[2:3], off; +s_waitcnt vmcnt(0); flat_load_b32 v0, v[4:5]"},
      {"gfx942:xnack-", "flat_atomic_add v0, v[2:3], v1 sc0; s_waitcnt lgkmcnt(0); scratch_load_dword v0, off, s0"},
      {"gfx1100", "lds_param_load v0, attr0.x wait_vdst:15; +s_waitcnt expcnt(0); v_not_b32 v1, v0"},
      {"gfx908", "ds_write_b32 v0, v1; +s_waitcnt lgkmcnt(0); s_barrier"},
      {"gfx90a", "ds_write_b32 v0, v1; s_barrier"},
      {"gfx1030", ".La:; +s_waitcnt vmcnt(0); v_not_b32 v1, v0; global_load_dword v0, v[2:3], off; s_cbranch_scc1 .La; s_endpgm"},
  });
}

TEST(AmdHazards, KnowGfx1250sCountersAndBanks) {
  expect_mended({
      {"gfx1250", "global_load_b32 v0, v[2:3], off; global_load_async_to_lds_b32 v4, v[2:3], off; +s_wait_loadcnt 0x0; v_not_b32 v1, v0"},
      {"gfx1250", "global_store_b32 v[2:3], v0, off; global_store_b32 v[2:3], v1, off; +s_wait_xcnt 0x1; v_mov_b32 v0, 0"},
      {"gfx1250", "s_set_vgpr_msb 0x40; ds_load_b64 v[10:11], v2; s_set_vgpr_msb 0x4000; ds_load_b32 v20, v11"},
      {"gfx1250", "s_set_vgpr_msb 0x40; ds_load_b64 v[10:11], v2; s_set_vgpr_msb 0x4001; +s_wait_dscnt 0x0; ds_load_b32 v20, v11"},
      // llc leaves this wait out if a fence has asked for the loads again, which the code does not show.
      {"gfx1250", "global_store_b32 v[2:3], v0, off; s_wait_storecnt 0x0; +s_wait_xcnt 0x0; v_mov_b32 v0, 0", false},
      // llc leaves these two to the programmer.
      {"gfx1250", "global_load_async_to_lds_b32 v4, v[2:3], off; +s_wait_asynccnt 0x0; ds_load_b32 v0, v4", false},
      {"gfx1250", "tensor_load_to_lds s[0:3], s[4:11]; +s_wait_tensorcnt 0x0; ds_load_b32 v0, v4", false},
  });
}

TEST(AmdHazards, AFunctionWaitsOnEntryAndBeforeItReturns) {
  expect_mended({
      {"gfx90a", "+s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0); global_load_dword v0, v[0:1], off; +s_waitcnt vmcnt(0); s_setpc_b64 s[30:31]"},
      {"gfx1250", "+s_wait_loadcnt_dscnt 0x0; +s_wait_kmcnt 0x0; v_not_b32 v0, v0; s_set_pc_i64 s[30:31]"},
      {"gfx90a", "global_load_dword v0, v[0:1], off; s_swappc_b64 s[30:31], s[4:5]; v_not_b32 v1, v0; s_endpgm"},
  });
}

TEST(AmdHazards, ProductsTakeTheirPasses) {
  expect_mended({
      {"gfx908", "v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]; +s_nop 9; v_accvgpr_read_b32 v2, a0"},
      {"gfx908", "v_accvgpr_write_b32 a0, v0; +s_nop 2; v_accvgpr_read_b32 v1, a0"},
      {"gfx90a", "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[0:15]; +s_nop 15; +s_nop 2; v_accvgpr_read_b32 v4, a0"},
      {"gfx942", "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]; +s_nop 10; v_accvgpr_read_b32 v4, a0"},
      {"gfx950", "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]; +s_nop 11; v_accvgpr_read_b32 v4, a0"},
      {"gfx942", "v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[0:3]; v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[0:3]"},
      {"gfx942", "v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[0:3]; +s_nop 7; v_mfma_f32_16x16x4_f32 a[2:5], v0, v1, a[2:5]"},
      {"gfx950", "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:3], v[4:7], a[0:3] cbsz:4 blgp:4; +s_nop 7; v_accvgpr_read_b32 v8, a0"},
      {"gfx90a", "v_dot4c_i32_i8 v2, v0, v1; v_dot4c_i32_i8 v2, v0, v1; +s_nop 2; v_mul_lo_u32 v0, v2, v2"},
      {"gfx1100", "v_wmma_f32_16x16x16_f16 v[8:15], v[0:7], v[0:7], v[8:15]; +v_nop; v_wmma_f32_16x16x16_f16 v[16:23], v[8:15], v[0:7], v[16:23]"},
      {"gfx1250", "v_wmma_f32_16x16x32_f16 v[8:15], v[0:7], v[0:7], v[8:15]; v_nop; +v_nop; +v_nop; +v_nop; v_not_b32 v16, v8"},
  });
}

TEST(AmdHazards, KnowWhatSingleGenerationsAskFor) {
  expect_mended({
      {"gfx600", "s_mov_b32 s0, 0; +s_nop 3; s_buffer_load_dword s8, s[0:3], 0x0"},
      {"gfx900", "s_mov_b32 m0, s0; +s_nop 0; buffer_load_dword off, s[0:3], 0 lds"},
      {"gfx900", "s_mov_b32 vcc_lo, 0; +s_mov_b64 vcc, vcc; s_cbranch_vccz .La; .La:; s_endpgm"},
      {"gfx90a", "s_load_dword s2, s[0:1], 0x0; +s_nop 0; s_load_dword s0, s[4:5], 0x0"},
      {"gfx90a:xnack-", "s_load_dword s2, s[0:1], 0x0; s_load_dword s0, s[4:5], 0x0"},
      {"gfx90a", "-v_lshlrev_b64 v[0:1], v7, v[2:3]; +v_mov_b32 v0, v7; +v_lshlrev_b64 v[0:1], v0, v[2:3]"},
      {"gfx90a", "-v_lshlrev_b64 v[2:3], v7, v[2:3]; +s_waitcnt 0; +v_swap_b32 v7, v0; +v_lshlrev_b64 v[2:3], v0, v[2:3]; +v_swap_b32 v7, v0"},
      {"gfx942", "v_pk_mul_f32 v[0:1], v[2:3], v[2:3]; +s_nop 0; v_not_b32 v4, v0"},
      {"gfx942", "v_dot4_i32_i8 v2, v0, v1, v2; v_dot4_i32_i8 v2, v0, v1, v2"},
      {"gfx950", "v_mov_b32 v1, 0; +s_nop 1; v_permlane32_swap_b32 v1, v2"},
      {"gfx1010", "global_load_dword v0, v1, s[0:1]; +s_waitcnt_depctr depctr_vm_vsrc(0); s_mov_b32 s0, 0"},
      {"gfx1010", "ds_write_b32 v0, v1; s_branch .La; .La:; +s_waitcnt_vscnt null, 0x0; global_load_dword v2, v1, s[0:1]"},
      {"gfx1010", "v_cmpx_eq_u32 v0, v1; +v_mov_b32 v2, v2; v_permlane16_b32 v1, v2, s0, s1"},
      {"gfx1100", "v_rcp_f32 v0, v1; +s_waitcnt_depctr depctr_va_vdst(0); v_not_b32 v2, v0"},
      {"gfx1150", "v_rcp_f32 v0, v1; v_not_b32 v2, v0"},
      {"gfx1100/64", "v_cndmask_b32 v0, v1, v2, s[0:1]; s_mov_b32 s0, 0; +s_waitcnt_depctr depctr_sa_sdst(0); s_mov_b32 s2, s0"},
      {"gfx1100/64", "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; +s_waitcnt_depctr depctr_va_vdst(0); v_add_f32 v2, v0, v1"},
      {"gfx1100/64", "v_mov_b32 v0, 0; s_swappc_b64 s[30:31], s[4:5]; v_mov_b32 v1, 0; +s_waitcnt_depctr depctr_va_vdst(0); v_add_f32 v2, v0, v1"},
      {"gfx1201", "v_not_b32 v0, s0; s_mov_b32 s0, 1; +s_wait_alu depctr_sa_sdst(0); s_mov_b32 s1, s0"},
  });
}

TEST(AmdHazards, AnExportIsAwaitedAtLowPriority) {
  expect_mended({
      {"gfx1150", "exp pos0 v1, v2, v3, v2; s_setprio 0; +s_waitcnt_expcnt null, 0x0; +s_nop 0; +s_nop 0; s_setprio 2"},
      {"gfx1150", "exp pos0 v1, v2, v3, v2; s_setprio 0; +s_nop 0; +s_nop 0; s_endpgm"},
      {"gfx1100", "exp pos0 v1, v2, v3, v2; s_setprio 0; s_setprio 2"},
  });
}

TEST(AmdHazards, MendingAddsWhatLlcAddsWithNoKnownNeed) {
  expect_mended({
      {"gfx1250", "v_exp_f32 v2, v1; +v_nop; global_load_async_to_lds_b32 v1, v[4:5], off", false},
      {"gfx1250", "v_exp_f32 v2, v4; global_store_async_from_lds_b32 v[4:5], v1, off"},
      {"gfx1250", "v_wmma_f32_16x16x32_bf16 v[8:15], v[0:7], v[0:7], v[8:15]; +v_nop; +v_nop; +v_nop; +v_nop; global_load_async_to_lds_b32 v0, v[4:5], off", false},
      {"gfx1100", "image_sample v[4:7], v[0:1], s[0:7], s[0:3] dmask:0xf dim:SQ_RSRC_IMG_2D; s_waitcnt vmcnt(0); global_load_b32 v4, v[2:3], off;"
                  "+s_waitcnt vmcnt(0); global_load_b64 v[4:5], v[2:3], off", false},
      {"gfx1150", "+s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0); s_setprio 2; s_setpc_b64 s[30:31]"},
  });
}

TEST(AmdHazards, WhatALaterLlvmLeavesOutIsMendedAndIsNoFinding) {
  expect_mended({
      {"gfx1250", "global_store_b32 v[2:3], v0, off; s_barrier_signal -1; s_barrier_wait -1; +s_wait_xcnt 0x0; v_mov_b32 v0, 0", false},
      {"gfx1250", "global_store_b32 v[2:3], v0, off; s_branch .La; .La:; +s_wait_xcnt 0x0; v_mov_b32 v0, 0", false},
      {"gfx1250", "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[0:7], v[0:7], 0; v_nop; +v_nop; +v_nop; +v_nop; v_mov_b32 v0, 0", false},
      {"gfx1250", "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[0:7], v[0:7], 0; +v_nop; +v_nop; +v_nop; +v_nop; v_mov_b32 v0, 0"},
  });
}

TEST(AmdHazards, ProductsAreFollowedThroughJoins) {
  expect_mended({
      {"gfx942", "v_mfma_f32_16x16x4_f32 a[6:9], v0, v1, a[6:9]; s_cbranch_scc1 .La; v_mfma_f32_16x16x4_f32 a[10:13], v0, v1, a[0:3];"
                 ".La:; v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[10:13]"},
      // llc goes by the product that it has seen last, and misses this one.
      {"gfx942", "v_mfma_f32_16x16x4_f32 a[2:5], v0, v1, a[2:5]; s_cbranch_scc1 .La; s_nop 7; v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[0:3];"
                 ".La:; +s_nop 6; v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[0:3]"},
      {"gfx908", "v_not_b32 v1, v1; s_cbranch_scc1 .La; v_accvgpr_write_b32 a0, 0; .La:; +s_nop 0; ds_write_b32 v0, v1", false},
      {"gfx1250", "scratch_load_b32 v0, v1, off; s_cbranch_scc1 .La; s_wait_loadcnt 0x0; scratch_store_b32 off, v6, s2;"
                  ".La:; s_wait_loadcnt 0x0; scratch_load_b32 v1, v0, off; s_mov_b32 s2, 0"},
      {"gfx700", "s_load_dword s10, s[2:3], 0x0; ds_gws_init v1 gds; +s_waitcnt lgkmcnt(0); +s_mov_b64 vcc, vcc; s_cbranch_vccnz .La; .La:; s_endpgm"},
      {"gfx908", ".La:; v_mov_b32_dpp v2, v2 row_shl:1; +s_mov_b64 vcc, vcc; s_cbranch_vccnz .La; s_endpgm"},
  });
}

// llc forms clauses and hints last, so it has none to mend.
TEST(AmdHazards, KeepClausesAndHintsOnTheirInstructions) {
  expect_mended({
      {"gfx1100", "-s_clause 0x2; +s_clause 0x1; global_load_b32 v1, v0, s[0:1]; global_load_b32 v2, v0, s[0:1]; +s_waitcnt vmcnt(1); global_load_b32 v3, v1, s[0:1]"},
      {"gfx1100", "-s_clause 0x1; +s_nop 0; global_load_b32 v1, v0, s[0:1]; s_add_u32 s8, s8, 1; global_load_b32 v2, v0, s[0:1]"},
      {"gfx1100", "-s_clause 0x1; +s_nop 0; s_nop 0; global_load_b32 v1, v0, s[0:1]; global_load_b32 v2, v0, s[0:1]", false},
      {"gfx1100", "ds_load_b32 v0, v0; +s_waitcnt lgkmcnt(0); s_clause 0x1; global_load_b32 v1, v0, s[0:1]; global_load_b32 v2, v0, s[0:1]"},
      {"gfx1100", "ds_load_b32 v0, v0; v_not_b32 v1, v1; -s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1);"
                  "+s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_1); v_not_b32 v1, v1; +s_waitcnt lgkmcnt(0); v_or_b32 v1, v0, v1"},
  });
}
// clang-format on

}  // namespace
}  // namespace unkern::test
