// Each line of lines/*.txt is a processor, an instruction, `=>`, and its dwords or its error.

#include "target/amdgpu/gcn/dwords.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

struct LineCase {
  Gpu gpu;
  std::string text;
  std::string outcome;
};

std::vector<LineCase> line_cases(std::string_view name) {
  std::vector<LineCase> cases;
  const std::string file = read_text(source_path(concat("tests/target/amdgpu/gcn/lines/", name)));
  for (std::string_view line : split(file, '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    const Gpu gpu(take_until(line, ' '));
    const std::size_t arrow = line.find(" => ");
    cases.push_back(
        {gpu, std::string(trim(line.substr(0, arrow))), std::string(line.substr(arrow + 4))});
  }
  EXPECT_GT(cases.size(), 20U);
  return cases;
}

TEST(Lines, OtherSpellingsGiveLlvmsBytes) {
  for (const auto& [gpu, text, dwords] : line_cases("taken.txt")) {
    EXPECT_EQ(gpu.assemble(text), code_of(dwords)) << text;
    EXPECT_THAT(gpu.text(dwords), testing::Not(HasSubstr("unchecked")));
    EXPECT_EQ(gpu.assemble(gpu.text(dwords)), code_of(dwords)) << text;
  }
}

TEST(Lines, WhatLlvmRefusesIsRefused) {
  for (const auto& [gpu, text, cause] : line_cases("refused.txt"))
    EXPECT_THAT(gpu.refusal(text), HasSubstr(cause)) << text;
}

TEST(Lines, AWordThatBreaksARuleIsRefusedUnlessItIsMarked) {
  for (const auto& [gpu, text, cause] : line_cases("rules.txt")) {
    EXPECT_THAT(gpu.refusal(text), HasSubstr(cause)) << text;
    EXPECT_THAT(gpu.refusal(text), testing::ContainsRegex("`unchecked`.*`.version 1`")) << text;
    const Buffer code = gpu.assemble(text + " unchecked");
    EXPECT_EQ(gpu.assemble(".version 1\n" + text), code) << text;
    EXPECT_THAT(gpu.listing(code), HasSubstr(" unchecked"));
    EXPECT_THAT(gpu.listing(code, Style::kLlvm), testing::Not(HasSubstr("unchecked")));
    EXPECT_EQ(gpu.assemble(gpu.listing(code)), code) << text;
  }
}

TEST(Lines, ThoseOfVersion1KeepTheirBytes) {
  for (const auto& [gpu, text, dwords] : line_cases("version1.txt"))
    EXPECT_EQ(gpu.assemble(".version 1\n" + text), code_of(dwords)) << text;
}

TEST(Lines, ALabelMayBeNamedLikeTheMark) {
  EXPECT_EQ(Gpu("gfx900").assemble("unchecked: s_branch unchecked"), code_of("bf82ffff"));
}

// The assembler of a long listing keeps the bytes of lines that it has met.
TEST(BareCode, ALineOfVersion1IsCheckedWhenItComesAgain) {
  std::string text = ".version 1\n";
  for (int i = 0; i < 10000; ++i) text += "v_add_f32 v0, s1, s2\n";
  EXPECT_THAT(Gpu("gfx900").refusal(text + ".end\nv_add_f32 v0, s1, s2"),
              HasSubstr("k.s:10003:19: on gfx900"));
}

TEST(BareCode, TakesVersionAndEnd) {
  const Gpu gpu("gfx900");
  const std::string broken = "v_add_f32 v0, s1, s2\n";
  EXPECT_EQ(gpu.assemble(".version 2\ns_nop 0\n.end\n.version 1\n" + broken),
            code_of("bf800000 d1010000 00000401"));
  EXPECT_THAT(gpu.refusal(".version 1\n.end\n" + broken), HasSubstr("k.s:3:19: on gfx900"));
  EXPECT_THAT(gpu.refusal(".version 2\n" + broken + ".end"), HasSubstr("k.s:2:19: on gfx900"));
  EXPECT_THAT(gpu.refusal(".version 2\ns_nop 0\n"), HasSubstr("has been cut off"));
  EXPECT_THAT(gpu.refusal(".version 3"), HasSubstr("expected version 1 or 2"));
}

}  // namespace
}  // namespace unkern::test
