#include <gmock/gmock.h>

#include <unkern/disassemble.h>
#include <unkern/verify.h>

#include "helpers/files.h"
#include "support/text.h"
#include "target/nvidia/listing/function_labels.h"

namespace unkern::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::string listing_of(std::string_view name, const Selection& selection = {}, Format format = {}) {
  return disassemble(Binary::load(fixture_path(name)), {{{selection}}, format});
}

std::string kernel_text(const char* arch, const char* kernel) {
  return listing_of("kernels.fatbin", {.archs = {arch}, .names = {kernel}});
}

TEST(CuobjdumpStyle, IsWhatCuobjdumpPrints) {
  int compared = 0;
  const std::string folder = fixture_path("");
  for (const std::filesystem::path& expected : std::filesystem::directory_iterator(folder)) {
    if (expected.extension() != ".txt") continue;
    std::string text = listing_of(expected.stem().native(), {}, {Style::kCuobjdump});
    while (text.find(folder) != std::string::npos) text.erase(text.find(folder), folder.size());
    EXPECT_EQ(text, read_text(expected)) << expected;
    ++compared;
  }
  EXPECT_EQ(compared, 8);
}

TEST(CuobjdumpStyle, ShowsWhatAProgramWasLinkedFromWhenAskedByNumber) {
  EXPECT_THAT(listing_of("program", {.images = {1}}, {Style::kCuobjdump}),
              HasSubstr("Function : doubler"));
}

TEST(SourceStyle, FramesAKernelWithItsDirectives) {
  EXPECT_THAT(kernel_text("sm_90", "scale"),
              ContainsRegex("^\\.version 2\n\\.target sm_90a\n\n"
                            "\\.kernel _Z5scalePff {17}// scale\\(float\\*, float\\)\n"
                            "\\.origin 1 [0-9a-f]{16}\n\\.abi 0x210 [0-9a-f]{16}\n"
                            "\\.registers 8\n\\.shared 0\n\\.frame 0\n\\.stack 0\n"
                            "\\.param 8\n\\.param 4\n"));
}

TEST(SourceStyle, GivesAParametersOffsetOnlyWhereItsSizeDoesNot) {
  EXPECT_THAT(listing_of("parameters.fatbin"),
              HasSubstr(".param 1\n.param 8, 0x4\n.param 4400, 0xc\n.param 8\n"));
}

TEST(SourceStyle, PrintsWhatTripsOtherTools) {
  EXPECT_THAT(kernel_text("sm_86", "carry"), ContainsRegex("@!?P[0-6] +IADD3\\.X "));
  EXPECT_THAT(kernel_text("sm_86", "evict_last"), HasSubstr("LDG.E.EL R3, desc[UR4][R2.64]"));
  EXPECT_THAT(kernel_text("sm_90", "greet"), HasSubstr("CALL.ABS.NOINC R2"));
  EXPECT_THAT(kernel_text("sm_90", "caller"), ContainsRegex("CALL\\.REL\\.NOINC [^0]"));
  EXPECT_THAT(kernel_text("sm_90", "caller"),
              ContainsRegex("\n\\$caller\\$_Z4pickii: +// pick\\(int, int\\)\n"));
  EXPECT_THAT(kernel_text("sm_120", "uniform_min"), HasSubstr("UVIMNMX.S32 UR4, UR4, UR5, UPT"));
  EXPECT_THAT(listing_of("large.fatbin", {}, {.hex = true}), HasSubstr("10400"));
}

TEST(SourceStyle, NamesStayText) {
  Buffer bytes = plain_cubin();
  rename(bytes, "_Z5scalePdd", "");
  rename(bytes, "_Z5scalePff", "_Z4a\n\x1b;v");
  const std::string text = disassemble(Binary::from_bytes(bytes));
  EXPECT_THAT(text, HasSubstr("\n.kernel \"\"\n"));
  EXPECT_THAT(text, HasSubstr(R"(.kernel "_Z4a\x0a\x1b;v" )"));
  EXPECT_THAT(text, HasSubstr("// a\\x0a\\x1b;()\n"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
}

TEST(Labels, AreDistinctAndUnlikeThePrintersOwn) {
  const Buffer code(64);
  const Kernel kernel{
      .code = code,
      .functions = {
          {"", 0}, {"", 16}, {"f", 16}, {"f", 32}, {".L1", 32}, {"a b", 48}, {"end", 64}}};
  const auto label = [](const char* text) { return Field(&sass::Symbol::label, text); };
  EXPECT_THAT(nvidia::label_functions(kernel.functions, {code.size(), 16}),
              ElementsAre(label("$function"), label("$function.2"), label("f"), label("f.4"),
                          label("$function.L1"), label("\"a b\"")));
}

TEST(Verify, EveryFixtureComesBackWithoutARawWord) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(fixture_path(""))) {
    if (path.extension() == ".txt" || path.extension() == ".ptx") continue;
    const Verification result = verify(Binary::load(path));
    EXPECT_GT(result.instructions, 0U) << path;
    EXPECT_EQ(result.raw + result.differences, 0U) << path << result.findings;
    EXPECT_THAT(result.problems.errors, IsEmpty()) << path;
    EXPECT_THAT(result.problems.warnings, IsEmpty()) << path;
  }
}

TEST(Styles, DoNotDependOnThreadsOrOnHowAnImageIsCut) {
  const Module module = Binary::load(fixture_path("kernels.fatbin")).open(1);
  const Buffer whole(module.bytes().begin(), module.bytes().end());
  Buffer padded = whole;
  padded.resize(1 << 20);
  for (const Style style : {Style::kSource, Style::kCuobjdump}) {
    const std::string expected = disassemble(Binary::from_bytes(whole), {{}, {style}});
    for (const unsigned threads : {1, 2, 5}) {
      EXPECT_EQ(disassemble(Binary::from_bytes(padded), {{{.threads = threads}}, {style}}),
                expected);
    }
  }
}

}  // namespace
}  // namespace unkern::test
