#include <gmock/gmock.h>

#include <unkern/assemble.h>
#include <unkern/disassemble.h>

#include "helpers/files.h"

namespace unkern::test {
namespace {

std::string triton_text(const std::string& path, const Selection& selection = {}) {
  return disassemble(Binary::load(path), {{{selection}}, {Style::kTriton}});
}

std::string triton_lines(std::string_view source, std::uint64_t base = 0) {
  const Buffer code = assemble_raw(source, {.base = base, .default_arch = "sm_120a"});
  std::string text;
  disassemble_raw(code, Table::built_in("sm_120a").value(), base, {Style::kTriton},
                  [&](std::string_view lines) { text += lines; });
  return text;
}

TEST(TritonStyle, IsWhatTritonReturns) {
  EXPECT_EQ(triton_text(source_path("examples/demo.fatbin"), {.ids = {"0.1"}}),
            read_text(source_path("tests/fixtures/triton_style/demo.txt")));
}

TEST(TritonStyle, HasADecimalMaskAndAHexadecimalStall) {
  EXPECT_EQ(triton_lines("[B012345:R1:W2:Y:S15] LDS R0, [R1] ;\n"
                         "[B0-2---:R-:W-:-:S01] NOP ;"),
            "63:1:2:Y:f\tLDS R0, [R1];\n"
            "05:-:-:-:1\tNOP;\n");
}

TEST(TritonStyle, NumbersLabelsByTheirFirstBranchAndOnlyForABareTarget) {
  EXPECT_EQ(triton_lines("[B------:R-:W-:-:S05] @P0 BRA 0x130 ;\n"
                         "[B------:R-:W-:-:S05] BRA.U !UP0, 0x120 ;\n"
                         "[B------:R-:W-:-:S05] BRA 0x100 ;\n"
                         "[B------:R-:W-:-:S05] BRA 0x130 ;\n"
                         "[B------:R-:W-:-:S05] @P1 BRA 0x80 ;\n"
                         "[B------:R-:W-:-:S05] BRA 0x160 ;",
                         0x100),
            "LBB1:\n"
            "--:-:-:-:5\t@P0 BRA LBB0;\n"
            "--:-:-:-:5\tBRA.U !UP0, 0x120;\n"
            "--:-:-:-:5\tBRA LBB1;\n"
            "LBB0:\n"
            "--:-:-:-:5\tBRA LBB0;\n"
            "--:-:-:-:5\t@P1 BRA LBB2;\n"
            "--:-:-:-:5\tBRA LBB3;\n");
}

TEST(TritonStyle, GoesOnPast64KiB) {
  const std::string text = triton_text(fixture_path("large.fatbin"));
  EXPECT_EQ(std::ranges::count(text, ';'), 67712 / 16);
  EXPECT_THAT(text.substr(text.rfind("EXIT")),
              testing::StartsWith("EXIT;\nLBB2:\n--:-:-:Y:0\tBRA LBB2;\n"));
}

TEST(TritonStyle, RefusesCodeWithControlWords) {
  EXPECT_THAT(error_of([] { triton_text(source_path("tests/fixtures/older/sm_50.cubin")); }),
              testing::HasSubstr("the triton style is for sm_70 and later"));
}

}  // namespace
}  // namespace unkern::test
