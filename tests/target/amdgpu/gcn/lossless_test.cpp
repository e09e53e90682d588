// What LLVM's text loses, and ours must not.

#include <random>

#include "target/amdgpu/gcn/dwords.h"

namespace unkern::test {
namespace {

void expect_texts(std::string_view processor, std::string_view dwords, std::string_view llvm,
                  std::string_view source) {
  const Gpu gpu(processor);
  EXPECT_EQ(gpu.text(dwords, Style::kLlvm), llvm);
  EXPECT_EQ(gpu.text(dwords), source);
  EXPECT_EQ(gpu.assemble(source), code_of(dwords)) << source;
}

void expect_text(std::string_view processor, std::string_view dwords, std::string_view text) {
  expect_texts(processor, dwords, text, text);
}

TEST(Lossless, TheDestinationOfCmpxOnGfx10) {
  expect_text("gfx1030", "d4d2007e 00020501", "v_cmpx_eq_u32_e64 v1, v2");
  expect_texts("gfx1030", "d4d20000 00020501", "v_cmpx_eq_u32_e64 v1, v2",
               "v_cmpx_eq_u32_e64 v1, v2 bits[7:0]=0x0");
}

TEST(Lossless, TheUpperHalfOfA16BitLiteral) {
  expect_text("gfx900", "3e0002ff 00005678", "v_add_f16_e32 v0, 0x5678, v1");
  expect_texts("gfx900", "3e0002ff 12345678", "v_add_f16_e32 v0, 0x5678, v1",
               "v_add_f16_e32 v0, lit(0x12345678), v1");
  expect_texts("gfx900", "4c0002ff ffffffef", "v_add_u16_e32 v0, 0xffef, v1",
               "v_add_u16_e32 v0, lit(0xffffffef), v1");
}

TEST(Lossless, ALiteralThatCouldHaveBeenInline) {
  expect_text("gfx1100", "7e0002ff 00000001", "v_mov_b32_e32 v0, lit(0x1)");
  expect_texts("gfx1100", "7e001eff 3fe00000", "v_cvt_f32_f64_e32 v0, 0.5",
               "v_cvt_f32_f64_e32 v0, lit(0x3fe00000)");
  expect_texts("gfx1250", "be8001fe fffffff0 ffffffff", "s_mov_b64 s[0:1], -16",
               "s_mov_b64 s[0:1], lit64(0xfffffffffffffff0)");
  expect_texts("gfx1250", "7e001efe 00000000 3fe10000", "v_cvt_f32_f64_e32 v0, 0x3fe10000",
               "v_cvt_f32_f64_e32 v0, lit64(0x3fe1000000000000)");
}

TEST(Lossless, AnInlineConstantThatLlvmPrintsAsALiteral) {
  expect_texts("gfx900", "4c0002f0", "v_add_u16_e32 v0, 0x3800, v1", "v_add_u16_e32 v0, 0.5, v1");
  expect_text("gfx900", "4c0002ff 00003800", "v_add_u16_e32 v0, 0x3800, v1");
}

TEST(Lossless, ZeroPadding) {
  for (const std::string_view processor : {"gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1250"}) {
    const Gpu gpu(processor);
    const Buffer zeros(64);
    EXPECT_EQ(std::ranges::count(gpu.listing(zeros), '\n'), 16) << processor;
    EXPECT_EQ(gpu.assemble(gpu.listing(zeros)), zeros) << processor;
  }
}

TEST(Lossless, BitsOfACounterThatMeanNothing) {
  expect_text("gfx900", "bf8cc07f", "s_waitcnt lgkmcnt(0)");
  expect_texts("gfx900", "bf8cf07f", "s_waitcnt lgkmcnt(0)",
               "s_waitcnt lgkmcnt(0) bits[13:12]=0x3");
}

TEST(Lossless, AnEncodingThatTheTextDoesNotChoose) {
  expect_text("gfx1100", "7e000000", "v_nop");
  expect_texts("gfx1100", "d5800000 00000000", "v_nop", "v_nop bits[31:24]=0xd5");
}

TEST(Lossless, OpSelOn16BitOperations) {
  expect_text("gfx900", "d2044800 040e0501", "v_mad_u16 v0, v1, v2, v3 op_sel:[1,0,0,1]");
  expect_text("gfx1030", "d7030800 00020501", "v_add_nc_u16 v0, v1, v2 op_sel:[1,0,0]");
  expect_text("gfx1100", "d5320800 00020501", "v_add_f16_e64 v0.l, v1.h, v2.l op_sel:[1,0,0]");
  const Gpu gpu("gfx1100");
  EXPECT_EQ(gpu.assemble("v_add_f16_e64 v0.l, v1.h, v2.l"), code_of("d5320800 00020501"));
  EXPECT_EQ(gpu.refusal("v_add_f16_e64 v0.l, v1.l, v2.l op_sel:[1,0,0]"),
            "k.s:1:21: the operands and the modifiers do not agree");
}

// llvm-objdump names halves on gfx12 only if it is given +real-true16.
TEST(Lossless, HalvesOfRegistersOnGfx12) {
  for (const std::string_view processor : {"gfx1201", "gfx1250"}) {
    expect_texts(processor, "7f0c3909", ".long 0x7f0c3909", "v_mov_b16_e32 v6.h, v9.l");
    expect_texts(processor, "7e04d787", ".long 0x7e04d787", "v_cvt_u32_u16_e32 v2, v7.h");
    expect_texts(processor, "7e04d707", "v_cvt_u32_u16_e32 v2, v7", "v_cvt_u32_u16_e32 v2, v7.l");
    expect_texts(processor, "d5321004 00020a03", "v_add_f16_e64 v4, s3, v5",
                 "v_add_f16_e64 v4.l, s3, v5.h op_sel:[0,1,0]");
    EXPECT_EQ(Gpu(processor).assemble("v_cvt_u32_u16 v2, v7"), code_of("7e04d707"));
  }
}

// Before gfx12's tables had the halves, `dis` spelled out the bits that choose them.
TEST(Lossless, HalvesThatAnOlderListingSpellsOut) {
  for (const std::string_view processor : {"gfx1201", "gfx1250"}) {
    EXPECT_EQ(Gpu(processor).assemble("v_add_f16_e64 v4, s3, v5 bits[14:11]=0x2"),
              code_of("d5321004 00020a03"));
  }
}

TEST(Lossless, ALiteralWhereAnInlineFloatFillsBothHalves) {
  for (const std::string_view processor : {"gfx1100", "gfx1201", "gfx1250"}) {
    expect_text(processor, "780608ff 40003c00", "v_pk_fmac_f16 v3, 0x40003c00, v4");
    expect_text(processor, "780608ff 00003c00", "v_pk_fmac_f16 v3, 0x3c00, v4");
    expect_text(processor, "780608ff 3c003c00", "v_pk_fmac_f16 v3, lit(0x3c003c00), v4");
    expect_texts(processor, "780608f2", "v_pk_fmac_f16 v3, 1.0, v4",
                 "v_pk_fmac_f16 v3, 0x3c003c00, v4");
  }
}

TEST(Lossless, ALiteralWhereLlvmTakesNoInlineConstant) {
  expect_texts("gfx1250", "d7720001 000000ff 00003800", "v_cvt_pk_fp8_f16 v1, 0x3800",
               "v_cvt_pk_fp8_f16 v1.l, 0x3800");
  expect_texts("gfx1250", "d7720001 000000ff 00000001", "v_cvt_pk_fp8_f16 v1, 1",
               "v_cvt_pk_fp8_f16 v1.l, lit(0x1)");
  EXPECT_EQ(Gpu("gfx1250").assemble("v_cvt_pk_bf8_f16 v1, 1.0"),
            code_of("d7730001 000000ff 00003c00"));
}

TEST(Lossless, ASourceThatSharesTheConstantOfADualInstruction) {
  for (const std::string_view processor : {"gfx1100", "gfx1201", "gfx1250"}) {
    const Gpu gpu(processor);
    for (const std::string_view constant : {"00000000", "fffffff0", "3f800000", "12345678"}) {
      const std::string dwords = concat("c8828020 002000ff ", constant);
      EXPECT_EQ(gpu.assemble(gpu.text(dwords)), code_of(dwords)) << gpu.text(dwords);
    }
  }
}

// Triton 3.9 compiled this word. LLVM 22 reads it only with 0x100 in bits 50 to 58.
TEST(Lossless, TheUnusedSourceOfAScaledProduct) {
  const std::string_view dwords = "cc350000 02028141 cc334830 02024100";
  const Gpu gpu("gfx1250");
  const std::string text = gpu.text(dwords);
  EXPECT_EQ(text,
            "v_wmma_scale_f32_16x16x128_f8f6f4 v[48:55], v[0:15], v[32:39], 0, v65, v64 "
            "matrix_a_fmt:MATRIX_FMT_BF8 matrix_b_fmt:MATRIX_FMT_FP4 bits[58:50]=0x80");
  EXPECT_EQ(gpu.assemble(text), code_of(dwords));
  EXPECT_THAT(gpu.text(dwords, Style::kLlvm), testing::StartsWith(".long 0xcc350000"));
}

// Each is legal only with a value in some field that neither zeros nor one flip lead to.
TEST(Tables, HaveWhatLiesFarFromTheLearnersFirstWord) {
  expect_text("gfx942", "7e04acf9 00850603", "v_cvt_pk_f32_fp8_sdwa v[2:3], s3 src0_sel:WORD_1");
  expect_text("gfx950", "7e02a8f9 00810603", "v_cvt_f32_fp8_sdwa v1, s3 src0_sel:BYTE_1");
  expect_text("gfx1030", "f1989f05 40032732 1011172e 0014150f",
              "image_bvh_intersect_ray v[39:42], [v50, v46, v23, v17, v16, v15, v21, v20], "
              "s[12:15] a16");
  expect_text("gfx1250", "cc334000 04a23108",
              "v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:31], v[40:47] "
              "matrix_b_fmt:MATRIX_FMT_FP4");
  expect_text("gfx1250", "cc350000 04000000 cc884000 1c020108",
              "v_wmma_scale_f32_32x16x128_f4 v[0:15], v[8:23], v[0:7], v[0:15], s0, s0");
  expect_text("gfx1250", "ee1bc07c 00000000 00000000", "tensor_stop");
}

// There is no llvm-objdump to follow, so the llvm style is what llvm-mc takes.
TEST(Lossless, TheLlvmStyleOfGfx6AndGfx7) {
  expect_text("gfx600", "7e001eff 3fe00000", "v_cvt_f32_f64_e32 v0, lit(0x3fe00000)");
  expect_text("gfx600", "be8103ff 3e22f983", "s_mov_b32 s1, 0x3e22f983");
  expect_text("gfx600", "d3000000 00000000", "v_nop_e64");
  expect_texts("gfx600", "bf8cf07f", ".long 0xbf8cf07f", "s_waitcnt lgkmcnt(0) bits[15:12]=0xf");
  expect_text("gfx700", "c00082ff 00000400", "s_load_dword s1, s[2:3], 0x400");
  expect_texts("gfx700", "c00082ff 00000004", ".long 0xc00082ff, 0x00000004",
               "s_load_dword s1, s[2:3], 0x4 bits[1:0]=0x3 bits[8:3]=0x1f");
}

TEST(Raw, ReservedSdwaSelectors) {
  // The first crashes llvm-objdump.
  for (const std::string_view dwords :
       {"15b4e8f9 e7d4169d", "020002f9 06060701", "020002f9 06061e01"}) {
    const Gpu gpu("gfx900");
    EXPECT_THAT(gpu.text(dwords), testing::StartsWith(".inst 0x"));
    EXPECT_THAT(gpu.text(dwords, Style::kLlvm), testing::StartsWith(".long 0x"));
    EXPECT_EQ(gpu.assemble(gpu.text(dwords)), code_of(dwords));
  }
}

TEST(Raw, IsOneLineOfItsWholeLength) {
  constexpr std::pair<std::string_view, std::string_view> kWords[] = {
      {"gfx600", "7e01feff 12345678"},           // no such VOP1, with a literal
      {"gfx803", "dbfe0000 00000000"},           // no such DS
      {"gfx900", "7e0204f9 00060601"},           // v_readfirstlane_b32 has no SDWA
      {"gfx900", "7e0204fa ff00e401"},           // nor DPP
      {"gfx942", "d101007d 000004ff 42000000"},  // VOP3 takes no literal yet
      {"gfx1030", "f3fc0006 00000000 00000000 00000000 00000000"},  // three dwords of addresses
      {"gfx1100", "d7fe0000 000000e9 00000000"},                    // no such VOP3, with DPP8
      {"gfx1100", "c87e0000 00000000 12345678"},  // v_dual_fmaak_f32 with no such partner
      {"gfx1201", "ec3fc000 00000000 00000000"},  // no such flat instruction
      {"gfx1250", "7e0602fe 11223344 55667788"},  // 64 bits for a 32-bit operand
      {"gfx1250", "d0310000 00000000 7c7c1008"},  // tensor_load_to_lds, wrong unused fields
      {"gfx1250", "cc3c0000 00000000"}};
  for (const auto& [processor, dwords] : kWords) {
    const Gpu gpu(processor);
    // What follows starts as the second half of a scaled product would.
    const std::string all = concat(dwords, " cc000000 00000000");
    const std::string text = gpu.text(all);
    EXPECT_EQ(text.substr(0, text.find('\n')), ".inst 0x" + join(split(dwords, ' '), ", 0x"))
        << processor;
    EXPECT_EQ(gpu.assemble(text), code_of(all));
  }
}

TEST(Raw, ALiteralCutShort) {
  const Gpu gpu("gfx1250");
  EXPECT_EQ(gpu.text("be8001fe ffffffff ffffff00"), "s_mov_b64 s[0:1], 0xffffff00ffffffff");
  EXPECT_EQ(gpu.text("be8001fe ffffffff"), ".inst 0xbe8001fe, 0xffffffff");
  EXPECT_EQ(gpu.text("be8000ff"), ".inst 0xbe8000ff");
  const Buffer whole = code_of("be8001fe ffffffff ffffff00");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const Buffer part(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(size));
    EXPECT_EQ(gpu.assemble(gpu.listing(part)), part);
  }
}

TEST(RoundTrip, RandomWordsOfEveryProcessor) {
  std::mt19937 random(1);
  for (const gcn::Processor& processor : gcn::processors()) {
    for (const std::string_view wave : {"", ".wave64"}) {
      if (!wave.empty() && !(processor.has(gcn::Wave::k32) && processor.has(gcn::Wave::k64)))
        continue;
      const Gpu gpu(concat(processor.name, wave));
      std::vector<std::uint32_t> dwords(2000);
      for (std::uint32_t& dword : dwords) dword = random();
      const Bytes code = bytes_of_all(dwords);
      ASSERT_TRUE(std::ranges::equal(gpu.assemble(gpu.listing(code)), code))
          << processor.name << wave;
    }
  }
}

// Most random words are of a few formats, so this takes each form in turn. It is also the proof
// that what the printer takes for exact without assembling it, is.
TEST(RoundTrip, EveryFormOfEachGeneration) {
  std::mt19937_64 random(2);
  for (const std::string_view name :
       {"gfx700", "gfx803", "gfx950", "gfx1030", "gfx1151", "gfx1201", "gfx1250"}) {
    const Gpu gpu(name);
    const gcn::Table& table = *gpu.table.gcn();
    gcn::Printer printer(table, table.processor().default_wave());
    gcn::Assembler assembler(table, table.processor().default_wave());
    std::size_t printed = 0;
    TextBuffer text;
    for (const gcn::Mnemonic& mnemonic : table.mnemonics()) {
      for (const std::uint32_t index : table.indices(mnemonic.forms)) {
        const gcn::Form& form = table.form(index);
        for (int trial = 0; trial < 4; ++trial) {
          gcn::Word word;
          for (std::size_t i = 0; i < form.mask.size(); ++i) {
            const std::uint64_t kept = form.mask[i] | (trial == 0 ? 0 : form.unshown[i]);
            const std::uint64_t sparse = random();
            word.parts[i] = (form.value[i] & kept) | (sparse & random() & ~kept);
          }
          const gcn::Instruction instruction = printer.decoder().decode({word.bytes(), 20});
          text.clear();
          printed += printer.print_source(instruction, text) ? 1 : 0;
          ASSERT_TRUE(std::ranges::equal(assembler.assemble(text.view()).bytes(),
                                         Bytes(word.bytes(), instruction.size)))
              << name << ": " << text.view();
        }
      }
    }
    EXPECT_GT(printed, gpu.table.form_count()) << name;
  }
}

}  // namespace
}  // namespace unkern::test
