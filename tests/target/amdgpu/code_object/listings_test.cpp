#include "helpers/corruption.h"
#include "support/source.h"
#include "target/amdgpu/code_object/fixtures.h"
#include "target/amdgpu/code_object/yaml.h"

namespace unkern::test {
namespace {

class CodeObjects : public testing::TestWithParam<const char*> {};

TEST_P(CodeObjects, ComeBackExactly) {
  const Binary binary = load_amd(GetParam());
  const Buffer original = amd_fixture(GetParam());
  EXPECT_EQ(assemble(module_of(binary)).bytes, original);
  EXPECT_EQ(assemble(text_of(binary, {}, {.hex = true, .module = true})).bytes, original);
  EXPECT_EQ(
      assemble(map_lines(module_of(binary),
                         [](const std::string& line) { return replaced(line, "\n", "\r\n"); }))
          .bytes,
      original);
  EXPECT_EQ(patch_with(binary, text_of(binary)).bytes(), original);
  const Verification result = verify(binary);
  EXPECT_GT(result.instructions, 10U);
  EXPECT_EQ(result.findings, "");
  EXPECT_THAT(text_of(binary), Not(HasSubstr(".fixed")));
}

INSTANTIATE_TEST_SUITE_P(Fixtures, CodeObjects, testing::ValuesIn(kCodeObjects));

TEST(LlvmStyle, IsWhatLlvmObjdumpPrints) {
  for (const std::string name : {"gfx1201.co", "odd.co"})
    EXPECT_EQ(text_of(load_amd(name), {}, {Style::kLlvm}), as_text(amd_fixture(name + ".txt")));
}

TEST(LlvmStyle, ShowsOnlyWhatIsSelected) {
  EXPECT_THAT(
      text_of(load_amd("gfx1201.co"), {.names = {"scale"}}, {Style::kLlvm}),
      AllOf(HasSubstr("section .text:\n\n0000"), HasSubstr("<scale>:\n"), Not(HasSubstr("twice"))));
  EXPECT_THAT(error_of([] { text_of(load_amd("odd.co"), {}, {Style::kCuobjdump}); }),
              HasSubstr("NVIDIA"));
  EXPECT_THAT(error_of([] { text_of(load_fixture("plain.fatbin"), {}, {Style::kLlvm}); }),
              HasSubstr("AMD"));
}

TEST(CodeNames, SelectAnImageAndNameATarget) {
  const Binary binary = load_amd("gfx600.co");
  const std::string listing = text_of(binary, {.archs = {"TAHITI"}});
  EXPECT_THAT(listing,
              AllOf(HasSubstr(".target gfx600\n"), Not(HasSubstr("reserve_flat_scratch"))));
  EXPECT_EQ(
      assemble(replaced(module_of(load_amd("gfx803.co")), ".target gfx803", ".target Fiji")).bytes,
      amd_fixture("gfx803.co"));
}

TEST(SourceStyle, AddressesAreNames) {
  EXPECT_THAT(text_of(load_amd("gfx803.co")),
              AllOf(HasSubstr(" coefficients@rel32@lo+pc\n"), HasSubstr(" _Z5twicef@rel32@hi+pc\n"),
                    HasSubstr("s_cbranch_execz .L")));
  EXPECT_THAT(text_of(load_amd("gfx1250.co")), HasSubstr(" counter@rel64+pc\n"));
  EXPECT_THAT(text_of(load_amd("relocatable.o")), HasSubstr(" _Z5twicef@rel32@lo+pc\n"));
  EXPECT_THAT(text_of(load_amd("stripped.co")), HasSubstr(" unnamed.1@rel32@lo+pc+0x"));
  EXPECT_THAT(text_of(load_amd("odd.co")),
              AllOf(HasSubstr("\ninner:\n"), HasSubstr("s_branch \"inner\"\n"),
                    HasSubstr(" .L1@rel32@lo+pc\n")));
}

TEST(SourceStyle, DataAndPaddingStayData) {
  EXPECT_THAT(module_of(load_amd("odd.co")),
              AllOf(HasSubstr("island:\n    .word 0xbf820005, 0xbe801c00\n"),
                    HasSubstr("    .word 0xbf820001\n"), HasSubstr(", 4, 0xbf800000\n")));
}

TEST(SourceStyle, TheWaveSizeComesFromTheDescriptor) {
  EXPECT_THAT(text_of(load_amd("wave64.co")),
              AllOf(HasSubstr("\n.wave 64\n"), HasSubstr("_e32 vcc, ")));
  EXPECT_THAT(text_of(load_amd("gfx1100.co")), HasSubstr("_e32 vcc_lo, "));
}

TEST(Inventory, ShowsResourcesAndArguments) {
  for (const char* name : {"wave64.co", "v2.co", "v3.co"}) {
    const Module module = load_amd(name).open(0);
    const Kernel scale = kernel_named(module, "scale");
    EXPECT_TRUE(scale.is_entry);
    EXPECT_EQ(scale.wave_size, 64U);
    EXPECT_GT(scale.registers * scale.scalar_registers, 0U);
    ASSERT_EQ(scale.parameters.size(), 3U) << name;
    EXPECT_EQ(scale.parameters[2].offset, 12U);
    EXPECT_EQ(kernel_named(module, "_Z5callsPfi").shared, 256U);
    EXPECT_FALSE(kernel_named(module, "_Z5twicef").is_entry);
  }
  std::string text;
  for (const bool json : {false, true})
    list(load_amd("gfx1100.co"), {.json = json}, [&](std::string_view piece) { text += piece; });
  EXPECT_THAT(text, AllOf(HasSubstr("LDS  SCRATCH  SGPRS  WAVE  ARGS  NAME"),
                          HasSubstr("32     3  scale\n"), HasSubstr(R"("kind": "global_buffer")")));
}

std::optional<std::string> yaml_of(Bytes bytes) {
  TextBuffer out;
  if (!amdgpu::put_yaml(amdgpu::msgpack::Value(bytes), out)) return {};
  return std::string(out.view());
}

TEST(Metadata, AnyStringComesBack) {
  namespace msgpack = amdgpu::msgpack;
  using namespace std::string_view_literals;
  for (const std::string_view text :
       {""sv, "true"sv, "12"sv, "-3"sv, "0x10"sv, "null"sv, "~"sv, "a: b # c"sv, "x // y /* z"sv,
        "\"\\\n\0"sv, "caf\xc3\xa9\xff"sv, "..."sv, ".end_amdgpu_metadata"sv, ".target"sv}) {
    const Buffer inner = msgpack::Value(msgpack::empty_map()).with(text, msgpack::string(text));
    const Buffer map = msgpack::Value(inner).with(
        "list", msgpack::array({inner, msgpack::array({inner}), msgpack::array({})}));
    const std::string yaml = yaml_of(map).value();
    EXPECT_EQ(amdgpu::read_yaml(Source(yaml, "yaml").code()), map) << yaml;
  }
}

TEST(Metadata, NumbersTakeTheirShortestForm) {
  const std::string yaml =
      "n: [0, 127, 128, 256, 65536, 4294967296, -1, -32, -33, -129, -9223372036854775808, true, "
      "null]\n";
  const Buffer bytes = amdgpu::read_yaml(yaml);
  EXPECT_EQ(bytes.size(), 4 + (1 + 1 + 2 + 3 + 5 + 9) + (1 + 1 + 2 + 3 + 9) + 2);
  EXPECT_EQ(yaml_of(bytes), yaml);
  EXPECT_EQ(yaml_of(Buffer{0x81, 0xa1, 'n', 0xcc, 1}), std::nullopt);
  EXPECT_EQ(yaml_of(Buffer{0x81, 0xa1, 'n', 0xca, 0, 0, 0, 0}), std::nullopt);
}

TEST(Metadata, CanBeEditedInAKernelOrAModule) {
  const Binary binary = load_amd("gfx1100.co");
  const std::string name = ".name: " + std::string(5000, 'n') + ", .offset: 8";
  const Buffer by_patch =
      patch_with(binary, replaced(listing_of(binary, "scale"), ".offset: 8", name)).bytes();
  EXPECT_EQ(assemble(replaced(module_of(binary), ".offset: 8", name)).bytes, by_patch);
  const Binary result = Binary::from_bytes(by_patch);
  EXPECT_EQ(kernel_named(result.open(0), "scale").parameters[1].name.size(), 5000U);
  // The note lies before everything else, which has had to move.
  EXPECT_EQ(without(".origin", listing_of(result, "calls")),
            without(".origin", listing_of(binary, "calls")));
}

TEST(Metadata, ErrorsHaveTheirPlace) {
  const Binary binary = load_amd("gfx1100.co");
  const std::string listing = listing_of(binary, "scale");
  EXPECT_THAT(patch_refusal(binary, replaced(listing, ".offset: 8", "[")),
              testing::ContainsRegex("k.sass:[0-9]+:[0-9]+: YAML: "));
  EXPECT_THAT(patch_refusal(binary, replaced(listing, "scale.kd", "other.kd")),
              HasSubstr(".symbol is scale.kd"));
  EXPECT_THAT(patch_refusal(binary, without(".end_amdgpu", listing)),
              HasSubstr("has no `.end_amdgpu_metadata`"));
}

// Its lines recur, outgrow what is remembered of them, and are handed on before the last is made.
TEST(Sizes, ALongFunctionComesOutWholeAndInOrder) {
  std::string lines;
  for (unsigned i = 0; i < 60'000; ++i) {
    put(lines, "    v_mov_b32_e32 v1, ", Hex{0x1000 + i}, "\n    v_add3_u32 v1, v0, v1, ",
        Hex{0x1000 + i % 7}, "\n");
  }
  const Binary small = load_amd("gfx1100.co");
  const Binary binary = patched(small, with_lines(listing_of(small, "scale"), lines));
  std::vector<std::string> texts;
  for (const unsigned threads : {1, 4}) {
    DisassembleOptions options;
    options.threads = threads;
    std::string& text = texts.emplace_back();
    std::size_t longest = 0;
    disassemble(binary, options, [&](std::string_view piece) {
      text += piece;
      longest = std::max(longest, piece.size());
    });
    EXPECT_TRUE(threads > 1 || longest < lines.size() / 8);
  }
  EXPECT_NE(texts[0].find(lines), std::string::npos);
  EXPECT_TRUE(texts[0] == texts[1]);
}

TEST(Sizes, ACodeObjectOf250Megabytes) {
  constexpr unsigned kSize = IS_SANITIZED ? 10'000'000 : 250'000'000;  // or it would take minutes
  const Binary small = load_amd("gfx1100.co");
  const std::string large =
      appended(with_lines(listing_of(small, "twice"), "s_branch .Lon\n.Lon:\n"),
               ".zero " + std::to_string(kSize) + "\n");
  const Binary binary = patched(small, large);
  ASSERT_GT(binary.images()[0].size, kSize);
  // All of it lies between a call and what is called.
  const std::string listing = listing_of(binary, "calls");
  EXPECT_EQ(without(".origin", listing), without(".origin", listing_of(small, "calls")));
  const Binary result = patched(binary, replaced(listing, "s_barrier", "s_nop 5"));
  EXPECT_THAT(listing_of(result, "calls"), HasSubstr("s_nop 5"));
}

class AmdCorruption : public testing::TestWithParam<const char*> {};

TEST_P(AmdCorruption, RandomChangesAreSurvived) {
  const unsigned seed = corruption_seed();
  std::mt19937 random(seed);
  const Buffer original = amd_fixture(GetParam());
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", round " << round);
    try {
      const Binary binary = Binary::from_bytes(corrupted(original, random));
      const Scope scope = {.threads = 1};
      list(binary, {scope}, expect_text);
      disassemble(binary, {{scope}, {Style::kLlvm}}, expect_text);
      EXPECT_THAT(verify(binary, {scope}).findings,
                  Not(testing::ContainsRegex(", [1-9][0-9]* difference")));
      const std::string listing = text_of(binary, {.images = {0}, .names = {"scale", "first"}});
      expect_text(listing);
      patch_with(binary, with_lines(listing, nops(1100))).bytes();
    } catch (const Error& error) {
      expect_text(error.what());
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, AmdCorruption,
                         testing::Values("dwarf4.co", "dwarf5.co", "relocatable.o", "odd.co",
                                         "v2.co", "stripped.co", "plain.hipfb", "host.o"));

}  // namespace
}  // namespace unkern::test
