// What LLVM's text loses, and ours must not.

#include <random>

#include "gcn/dwords.h"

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

TEST(Raw, ALiteralCutShort) {
  const Gpu gpu("gfx1250");
  EXPECT_EQ(gpu.text("be8001fe ffffffff ffffff00"), "s_mov_b64 s[0:1], 0xffffff00ffffffff");
  EXPECT_EQ(gpu.text("be8001fe ffffffff"), ".inst 0xbe8001fe\n    .inst 0xffffffff");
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
      const Gpu gpu(base::concat(processor.name, wave));
      std::vector<std::uint32_t> dwords(2000);
      for (std::uint32_t& dword : dwords) dword = random();
      const Bytes code = base::bytes_of_all(dwords);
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
