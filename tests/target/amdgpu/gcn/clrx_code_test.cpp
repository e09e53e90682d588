// Instructions and labels in the clrx style. `python3 -m conformance.compat.clrx_words --record`
// wrote the cases: the dwords of a line's instruction, and what clrxdisasm prints for them with
// --floats.

#include <random>

#include "compat/clrx/code_printer.h"
#include "target/amdgpu/gcn/dwords.h"

namespace unkern::test {
namespace {

std::string in_clrx(std::string_view processor, const clrx::Fragment& fragment,
                    const clrx::CodeOptions& options = {}) {
  std::string text;
  clrx::disassemble(fragment, processor, options, [&](std::string_view lines) { text += lines; });
  return text;
}

std::string clrx_line(std::string_view processor, std::string_view dwords,
                      const clrx::CodeOptions& options = {}) {
  const std::string text = in_clrx(processor, {code_of(dwords)}, options);
  return text.substr(8, text.size() - 9);
}

TEST(ClrxCode, ReadsAsClrxdisasmHasIt) {
  std::size_t count = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(source_path("tests/target/amdgpu/gcn/clrx"))) {
    const std::string cases = read_text(file);
    for (const std::string_view line : split(cases, '\n')) {
      const std::string_view dwords = line.substr(0, line.find("  "));
      ASSERT_EQ(clrx_line(file.path().stem().string(), dwords, {.floats = true}),
                line.substr(dwords.size() + 2))
          << file << dwords;
      ++count;
    }
  }
  EXPECT_EQ(count, 1500U);
}

TEST(ClrxCode, NumbersTheTargetsOfBranches) {
  const Buffer code = code_of("bf820001 be8003ff 3f800000 bf820010 bf82fffb 0 0 ffffffff be8003ff");
  EXPECT_EQ(in_clrx("Tahiti", {code, 0, 3}, {.hex_code = true, .positions = true}),
            "        /* WARNING: Unfinished instruction at end! */\n"
            ".L0_3:\n"
            "/*000000000000: bf820001         */ s_branch        .L8_3\n"
            "/*000000000004: be8003ff 3f800000*/ s_mov_b32       s0, 0x3f800000\n"
            ".L8_3=.-4\n"
            "/*00000000000c: bf820010         */ s_branch        .L80_3\n"
            "/*000000000010: bf82fffb         */ s_branch        .L0_3\n"
            ".fill 2, 4, 0\n"
            "/*00000000001c: ffffffff         */ .int 0xffffffff\n"
            "/*000000000020: be8003ff         */ s_mov_b32       s0, lit(0)\n"
            ".org 0x50\n"
            ".L80_3:\n");
}

TEST(ClrxCode, TakesTheCallersLabelsAndRelocations) {
  using enum clrx::Relocation::Part;
  const Buffer code = code_of("be8003ff 55555555 060002ff 55555555 be8003ff 55555555 bf82fff9");
  const clrx::Fragment fragment{
      .code = code,
      .start = 0x100,
      .labels = {{0x200, "far"}, {0x101, "odd\n"}, {0x100, "top"}},
      .relocations = {{0x114, kWhole, "c", -4}, {0x104, kLow32, "a"}, {0x10c, kHigh32, "b", 8}}};
  EXPECT_EQ(in_clrx("bonaire", fragment, {.floats = true, .positions = true}),
            ".L256_0:\n"
            "top:\n"
            "/*000000000100*/ s_mov_b32       s0, a&0xffffffff\n"
            "odd\\x0a=.-7\n"
            "/*000000000108*/ v_add_f32       v0, (b+8)>>32, v1\n"
            "/*000000000110*/ s_mov_b32       s0, c-4\n"
            "/*000000000118*/ s_branch        top\n"
            ".org 0x200\n"
            "far:\n");
}

TEST(ClrxCode, FollowsABranchFromOneRunToAnother) {
  const Gpu gpu("gfx1010");
  const Buffer first = code_of("7c020501");
  const Buffer second = code_of("7c020501 bf82ffbe");
  TextBuffer out;
  clrx::CodePrinter printer(*gpu.table.gcn(), {}, 0, out);
  printer.scan(first, 0);
  printer.scan(second, 0x100);
  printer.print(first, 0);
  printer.set_wave32(true);
  printer.print(second, 0x100);
  EXPECT_EQ(out.view(),
            ".L0_0:\n"
            "        v_cmp_lt_f32    vcc, v1, v2\n"
            "        v_cmp_lt_f32    vcc_lo, v1, v2\n"
            "        s_branch        .L0_0\n");
}

TEST(ClrxCode, WritesFloatsWithClrxsDigits) {
  const auto comment = [](std::string_view dwords) {
    const std::string line = clrx_line("fiji", dwords, {.floats = true});
    return line.substr(line.find("/* ") + 3, line.find(" */") - line.find("/* ") - 3);
  };
  EXPECT_EQ(comment("020002ff 3e22f983"), "0.159154937f");
  EXPECT_EQ(comment("020002ff 10000000"), "2.5243549e-29f");
  EXPECT_EQ(comment("020002ff 501502f9"), "1e+10f");
  EXPECT_EQ(comment("020002ff 3727c5ac"), "0.00001f");
  EXPECT_EQ(comment("020002ff ff800000"), "-inff");
  EXPECT_EQ(comment("3e0002ff 00007bff"), "6.55e+4h");
  EXPECT_EQ(clrx_line("fiji", "3e0002f0", {.buggy_float_literals = true}),
            "v_add_f16       v0, 0.5s, v1");
}

// clrxdisasm takes the next instruction for this one's second dword.
TEST(ClrxCode, AnImageInstructionOfGfx10EndsWhereItShould) {
  EXPECT_EQ(clrx_line("gfx1010", "f0800f08 00e30804 bf810000"),
            "image_sample    v[8:11], v[4:5], s[12:19], s[28:31] dmask:15 dim:2d\n"
            "        s_endpgm");
}

TEST(ClrxCode, TheMaskOfAnSdwaComparisonIsAPairEvenInWave32) {
  EXPECT_EQ(clrx_line("gfx1010", "7ddc02f9 05058403", {.wave32 = true}),
            "v_cmp_nlt_f16   s[4:5], v3, v1 src0_sel:word1 src1_sel:word1");
}

TEST(ClrxCode, Gfx906IsNotReadAsGfx1010) {
  EXPECT_EQ(clrx_line("Vega20", "76000501"), "v_fmac_f32      v0, v1, v2");
  EXPECT_EQ(clrx_line("Navi10", "76000501"), "v_ldexp_f16     v0, v1, v2");
}

// CLRX prints some of these and then refuses them.
TEST(ClrxCode, EveryCndmaskThatIsPrintedIsAccepted) {
  std::mt19937_64 random(4);
  for (const std::string_view name : {"gfx600", "gfx803", "gfx906", "gfx1010", "gfx1010.wave64"}) {
    const Gpu gpu(name);
    const gcn::Table& table = *gpu.table.gcn();
    const bool is_wave32 = name == "gfx1010";
    const gcn::Printer printer(table, is_wave32 ? gcn::Wave::k32 : gcn::Wave::k64);
    std::size_t count = 0;
    for (const std::uint32_t index : table.find_forms(gcn::name_key("v_cndmask_b32"))) {
      const gcn::Form& form = table.form(index);
      for (int trial = 0; trial < 100; ++trial) {
        const std::uint64_t sparse = random();
        const gcn::Word word{
            {form.value[0] | (sparse & random() & ~form.mask[0] & ~form.unshown[0]), 0x1234}};
        const gcn::Instruction instruction = printer.decoder().decode({word.bytes(), 12});
        const Buffer code(word.bytes(), word.bytes() + instruction.size);
        TextBuffer text;
        if (instruction.form != &form || !printer.print_source(instruction, text)) continue;
        ASSERT_EQ(gpu.assemble(text.view()), code) << text.view();
        const std::string line = in_clrx(gpu.table.arch(), {code}, {.wave32 = is_wave32});
        // CLRX has no name for some sources, and writes neg(1) as if it were -1.
        if (text.view().find("neg(") != std::string::npos ||
            line.find("ill_") != std::string::npos || line.starts_with(".fill"))
          continue;
        ASSERT_EQ(
            in_clrx(gpu.table.arch(), {gpu.assemble(".version 1\n" + line)}, {.wave32 = is_wave32}),
            line);
        ++count;
      }
    }
    EXPECT_GT(count, 30U) << name;
  }
}

TEST(ClrxCode, RefusesProcessorsThatItHasNoWordsFor) {
  for (const std::string_view processor : {"gfx90a", "gfx1100"})
    EXPECT_THAT(error_of([&] { in_clrx(processor, {}); }), testing::HasSubstr("has no words for"));
  EXPECT_EQ(error_of([&] { in_clrx("sm_90", {}); }), "sm_90 is none of AMD's processors");
}

TEST(ClrxCode, AnyBytesBecomeLinesOfText) {
  std::mt19937 random(3);
  for (const std::string_view processor : {"gfx600", "gfx700", "gfx810", "gfx906", "gfx1030"}) {
    Buffer code(80'003);
    for (std::uint8_t& byte : code) byte = random();
    std::string text = in_clrx(processor, {code}, {true, true, true, true, true});
    EXPECT_GT(std::erase(text, '\n'), 10'000U);
    EXPECT_TRUE(printable(text) == text) << processor;
  }
}

}  // namespace
}  // namespace unkern::test
