#include "target/amdgpu/gcn/properties.h"

#include "target/amdgpu/gcn/describe.h"
#include "target/amdgpu/gcn/dwords.h"
#include "target/amdgpu/gcn/lifter.h"

namespace unkern::test {
namespace {

// What a line writes, and behind `<` what it reads. A partial write ends in `~`.
std::string effects_of(std::string_view processor, std::string_view line) {
  const Gpu gpu(processor);
  const gcn::Table& table = *gpu.table.gcn();
  gcn::Lifter lifter(table, table.processor().default_wave());
  const Buffer code = gpu.assemble(line);
  const gcn::Lifter::Placed placed[] = {{0, lifter.printer().decoder().decode(code)}};
  ir::Function function;
  lifter.lift(placed, {}, function);
  if (function.instructions[0].is_unknown) return "unknown";
  std::string writes;
  std::string reads;
  for (const ir::Access& access : function.accesses) {
    for (unsigned i = 0; i < access.count; ++i) {
      const std::string name = function.machine->name_of(access.first + i);
      if (access.writes)
        writes += name + (access.is_partial ? "~ " : " ");
      else if (!name.starts_with("exec"))
        reads += " " + name;
    }
  }
  return writes + "<" + reads;
}

std::string accesses_of(std::string_view mnemonic, const std::vector<std::string>& modifiers = {}) {
  std::string text;
  for (const ir::Memory& access : gcn::memory_of(mnemonic, modifiers))
    text += concat(access.is_atomic ? "atomic "
                   : access.reads   ? "load "
                                    : "store ",
                   access.space, " ", access.size, ";");
  return text;
}

TEST(AmdProperties, ListEveryMnemonicOfEveryTable) {
  for (const gcn::Processor& processor : gcn::processors()) {
    const Table table = Table::built_in(processor.name).value();
    for (const std::string_view mnemonic : gcn::mnemonics_of(*table.gcn())) {
      const ir::Properties* properties = gcn::properties_of(mnemonic);
      ASSERT_NE(properties, nullptr) << mnemonic << " of " << processor.name;

      ASSERT_FALSE(properties->meaning.empty()) << mnemonic;
    }
  }
}

// Reading a form throws if its line has a word that means nothing.
TEST(AmdProperties, CanBeReadForEveryForm) {
  for (const std::string_view name : {"gfx600", "gfx700", "gfx803", "gfx906", "gfx90a", "gfx950",
                                      "gfx1013", "gfx1030", "gfx1150", "gfx1200", "gfx1251"}) {
    const Gpu gpu(name);
    const gcn::Table& table = *gpu.table.gcn();
    std::vector<gcn::Lifter::Placed> placed;
    for (const gcn::Mnemonic& mnemonic : table.mnemonics()) {
      for (const std::uint32_t index : table.indices(mnemonic.forms))
        placed.push_back({8 * placed.size(), {.form = &table.form(index)}});
    }
    gcn::Lifter lifter(table, table.processor().default_wave());
    ir::Function function;
    EXPECT_NO_THROW(lifter.lift(placed, {}, function)) << name;
  }
}

TEST(AmdProperties, GoByWholeNames) {
  EXPECT_EQ(gcn::properties_of("v_add_f32_e64_dpp"), gcn::properties_of("v_add_f32"));
  EXPECT_EQ(gcn::properties_of("v_add_f3"), nullptr);
  EXPECT_EQ(gcn::properties_of("s_load_everything"), nullptr);
  EXPECT_EQ(gcn::properties_of("s_swappc_b64")->flow, ir::Flow::kCall);
}

TEST(AmdProperties, GiveEachOperandItsRole) {
  constexpr std::string_view kCases[][3] = {
      {"gfx1250", "s_wakeup_barrier m0", "< m0"},
      {"gfx1250", "global_load_tr16_b128 v[254:257], v[0:1], off", "v254 v255 < v0 v1"},
      {"gfx1250", "s_barrier_init 1", "< m0"},
      {"gfx1250", "v_dual_cndmask_b32 v2, v1, v0, s1 :: v_dual_mov_b32 v5, v6",
       "v2 v5 < v1 v0 s1 v6"},
      {"gfx1250", "s_barrier_leave", "scc <"},
      {"gfx900", "v_trunc_f32 v0, v1", "v0 < v1"},
      {"gfx900", "v_mac_f32 v0, v1, v2", "v0 < v0 v1 v2"},
      {"gfx900", "v_mad_u32_u16 v0, v1, v2, v3", "v0 < v1 v2 v3"},
      {"gfx900", "v_add_f16 v0, v1, v2", "v0~ < v1 v2"},
      {"gfx900", "s_set_gpr_idx_idx s1", "m0~ < s1"},
      {"gfx900", "s_atomic_cmpswap s[4:5], s[0:1], 0 glc", "s4 < s4 s5 s0 s1"},
      {"gfx900", "s_movrels_b32 s0, s1", "unknown"},
      {"gfx950", "v_mfma_ld_scale_b32 v0, v1", "< v0 v1"},
      {"gfx950", "v_cvt_pk_bf16_f32 v0, v1, v2", "v0 < v1 v2"},
      {"gfx950", "v_ashr_pk_i8_i32 v0, v1, v2, v3", "v0~ < v1 v2 v3"},
      {"gfx1100", "ds_bvh_stack_rtn_b32 v0, v1, v2, v[4:7]", "v0 v1 < v1 v2 v4 v5 v6 v7"},
      {"gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_fmac_f32 v3, v4, v5", "v0 v3 < v1 v3 v4 v5"},
  };
  for (const auto& [processor, line, effects] : kCases)
    EXPECT_EQ(effects_of(processor, line), effects) << line;
}

TEST(AmdProperties, DifferByGeneration) {
  EXPECT_EQ(effects_of("gfx803", "v_add_u32 v0, vcc, v1, v2"), "v0 vcc_lo vcc_hi < v1 v2");
  EXPECT_EQ(effects_of("gfx900", "v_add_u32 v0, v1, v2"), "v0 < v1 v2");
  EXPECT_EQ(effects_of("gfx803", "ds_read_b32 v0, v1"), "v0 < v1 m0");
  EXPECT_EQ(effects_of("gfx900", "ds_read_b32 v0, v1"), "v0 < v1");
  EXPECT_EQ(effects_of("gfx1030", "v_cmpx_eq_u32 v0, v1"), "exec_lo < v0 v1");
  EXPECT_EQ(effects_of("gfx1100", "v_interp_p2_f32 v0, v1, v2, v3"), "v0 < v1 v2 v3");
}

TEST(AmdProperties, FollowModifiers) {
  EXPECT_EQ(effects_of("gfx1100", "exp pos0 v1, off, off, off row_en"), "< v1 m0");
  EXPECT_EQ(effects_of("gfx900", "ds_read_b32 v0, v1 gds"), "v0 < v1 m0");
  EXPECT_EQ(effects_of("gfx900", "buffer_atomic_add v0, off, s[0:3], 0"), "< v0 s0 s1 s2 s3");
  EXPECT_EQ(effects_of("gfx900", "buffer_atomic_add v0, off, s[0:3], 0 glc"),
            "v0 < v0 s0 s1 s2 s3");
  EXPECT_EQ(effects_of("gfx1200", "global_atomic_add_u32 v0, v[2:3], v1, off th:TH_ATOMIC_RETURN"),
            "v0 < v2 v3 v1");
  EXPECT_EQ(
      effects_of("gfx1200",
                 "global_atomic_add_u32 v[2:3], v1, off th:TH_ATOMIC_CASCADE_RT scope:SCOPE_DEV"),
      "< v2 v3 v1");
}

TEST(AmdProperties, SayWhatMemoryIsTouched) {
  EXPECT_EQ(accesses_of("v_add_f32_e32"), "");
  EXPECT_EQ(accesses_of("global_load_dwordx4", {"offset:16", "glc"}), "load global 16;");
  EXPECT_EQ(accesses_of("flat_store_short"), "store generic 2;");
  EXPECT_EQ(accesses_of("scratch_load_u8"), "load local 1;");
  EXPECT_EQ(accesses_of("s_load_dwordx16"), "load constant 64;");
  EXPECT_EQ(accesses_of("buffer_atomic_cmpswap_x2"), "atomic global 8;");
  EXPECT_EQ(accesses_of("image_sample"), "load texture 0;");
  EXPECT_EQ(accesses_of("ds_write2_b64"), "store shared 8;store shared 8;");
  EXPECT_EQ(accesses_of("ds_add_u32", {"gds"}), "atomic gds 4;");
  EXPECT_EQ(accesses_of("buffer_load_ubyte", {"lds"}), "load global 1;store shared 4;");
  EXPECT_EQ(accesses_of("global_load_lds_dwordx4"), "load global 16;store shared 16;");
}

}  // namespace
}  // namespace unkern::test
