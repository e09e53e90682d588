// The command as a user runs it.

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "helpers/files.h"
#include "helpers/process.h"
#include "object/elf/file.h"

namespace unkern::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

using Line = std::vector<std::string>;

std::string output_of(const Line& line, const Setting& setting = {}) {
  const Outcome outcome = run_unkern(line, setting);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  return outcome.out;
}

std::string refusal_of(const Line& line) {
  const Outcome outcome = run_unkern(line);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out, "");
  return outcome.err;
}

std::string without_colour(std::string text) {
  for (std::size_t at = 0; (at = text.find('\x1b', at)) != std::string::npos;) {
    text.erase(at, text.find('m', at) + 1 - at);
  }
  return text;
}

TEST(Main, EndsQuietlyAtAClosedPipe) {
  const std::string cubin = fixture_path("small.sm_90a.cubin");
  const Scratch scratch;
  const std::string listing = scratch.write("k.sass", as_bytes(output_of({"dis", cubin})));
  const Line lines[] = {{"--help"},
                        {"archs"},
                        {"forms", "--arch", "sm_90"},
                        {"ls", cubin},
                        {"dis", cubin},
                        {"cfg", cubin},
                        {"check", cubin, "--json"},
                        {"verify", cubin},
                        {"diff", cubin, cubin, "--json"},
                        {"report", cubin, "-o", "-"},
                        {"asm", listing, "-o", "-"},
                        {"patch", cubin, listing, "-o", "-"}};
  const auto usual = std::signal(SIGPIPE, SIG_IGN);  // which the command inherits
  for (const Line& line : lines) {
    const Outcome outcome = run_unkern(line, {.has_reader = false});
    EXPECT_EQ(outcome.status, 128 + SIGPIPE) << line[0];
    EXPECT_EQ(outcome.err, "") << line[0];
  }
  std::signal(SIGPIPE, usual);
}

TEST(Main, HasHelpWithExamplesAndAVersion) {
  EXPECT_THAT(output_of({"--version"}), StartsWith("unkern 0."));
  EXPECT_THAT(output_of({"--help"}), HasSubstr("Examples:"));
  for (const std::string command :
       {"ls", "extract", "dis", "asm", "patch", "prove", "verify", "forms", "archs", "learn"}) {
    EXPECT_THAT(output_of({command, "--help"}), HasSubstr("Examples:\n  unkern " + command));
  }
}

TEST(Main, RefusesBadUsage) {
  const std::string file = fixture_path("plain.fatbin");
  EXPECT_THAT(refusal_of({}), HasSubstr("no command given"));
  EXPECT_THAT(refusal_of({"list", file}), HasSubstr("list"));
  EXPECT_THAT(refusal_of({"dis"}), EndsWith("FILE is required\nsee `unkern dis --help`\n"));
  EXPECT_THAT(refusal_of({"dis", file, "--style", "fancy"}), HasSubstr("fancy"));
  EXPECT_THAT(refusal_of({"dis", file, "--base", "16"}), HasSubstr("--raw"));
  EXPECT_THAT(refusal_of({"ls", file, "--image=-1"}), HasSubstr("not a number"));
  EXPECT_THAT(refusal_of({"ls", file + ".missing"}), HasSubstr(".missing: cannot open: No such"));
}

TEST(Ls, ListsKernels) {
  EXPECT_EQ(output_of({"ls", "-k", "caller", "-k", "scale", fixture_path("kernels.fatbin"),
                       "--arch", "sm_86"}),
            "ID         ARCH         CODE  REGS  SHARED    STACK  NAME\n"
            "0.1        sm_86         640    14     256       32  caller\n"
            "0.6        sm_86         384     8       0        0  scale(float*, float)\n");
}

TEST(Ls, PrintsJson) {
  EXPECT_EQ(
      output_of({"ls", "--json", "--id", "0.2", "-"}, {.input = fixture_path("plain.fatbin")}),
      "{\"images\": [\n"
      R"({"index": 0, "kind": "cubin", "arch": "sm_75", "size": 4456, "offset": 80, )"
      R"("stored_size": 4456, "compression": "none", "kernels": [{"id": "0.2", )"
      R"j("name": "_Z5scalePff", "demangled": "scale(float*, float)", "entry": true, )j"
      R"("code_size": 256, "registers": 8, "shared": 0, "frame_size": 0, "stack_size": 0, )"
      R"("params": [{"offset": 0, "size": 8}, {"offset": 8, "size": 4}], "functions": []}]})"
      "\n]}\n");
}

TEST(Ls, ImagesUnpacksNothing) {
  const Scratch scratch;
  Buffer bytes = fixture("zstd.fatbin");
  std::fill(bytes.begin() + 80, bytes.end(), 0);
  const std::string file = scratch.write("f", bytes);
  EXPECT_THAT(output_of({"ls", "--images", file}), HasSubstr("cubin  sm_75         4456"));
  EXPECT_THAT(refusal_of({"ls", file}), HasSubstr("/f: image 0 (sm_75): corrupt zstd data"));
}

TEST(Extract, WritesUnpackedImages) {
  const Scratch scratch;
  output_of({"extract", fixture_path("lz4.fatbin"), "-o", scratch.path("a/b")});
  output_of(
      {"extract", fixture_path("mixed.fatbin"), "--arch=sm_100", "--ptx", "-o", scratch.path("c")});
  ASSERT_THAT(scratch.files(),
              ElementsAre("a/b/lz4.fatbin.0.sm_75.cubin", "c/mixed.fatbin.2.sm_100f.ptx",
                          "c/mixed.fatbin.3.sm_100f.cubin"));
  EXPECT_EQ(read_text(scratch.path(scratch.files()[0])), as_text(plain_cubin()));
  EXPECT_THAT(read_text(scratch.path(scratch.files()[1])),
              AllOf(HasSubstr(".target sm_100f"), EndsWith("\n")));
}

TEST(Extract, NamesInTheFileChooseNoPath) {
  const Scratch scratch;
  Buffer cubin = plain_cubin();
  rename(cubin, "_Z5scalePff", "../kernel");
  const std::string file = scratch.write("in.a", archive({{"../member", cubin}}));
  output_of({"extract", file, "-k", "../kernel", "-o", scratch.path("out")});
  EXPECT_THAT(scratch.files(), ElementsAre("in.a", "out/in.a.0.sm_75.cubin"));
}

TEST(Dis, WritesTheSameToAFileAndNothingOnFailure) {
  const Scratch scratch;
  const std::string file = fixture_path("kernels.fatbin");
  refusal_of({"dis", file, "-k", "typo", "-o", scratch.path("out")});
  EXPECT_THAT(scratch.files(), IsEmpty());
  EXPECT_EQ(output_of({"dis", file, "-j", "3", "-o", scratch.path("out")}), "");
  EXPECT_EQ(read_text(scratch.path("out")), output_of({"dis", file, "-j1"}));
}

TEST(Dis, ABadImageDoesNotHideTheSoundOnes) {
  const Scratch scratch;
  Buffer bytes = fixture("kernels.fatbin");
  bytes[80] ^= 0xff;
  const Outcome outcome = run_unkern({"dis", scratch.write("f", bytes)});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out,
            output_of({"dis", fixture_path("kernels.fatbin"), "--image=1", "--image=2"}));
  EXPECT_THAT(outcome.err, HasSubstr("/f: image 0 (sm_86): corrupt zstd data"));
}

TEST(Dis, AnImageWithoutATableIsPassedOverUnlessAlone) {
  const Scratch scratch;
  const std::string file =
      scratch.write("f", archive({{"a", cubin_for(250)}, {"b", plain_cubin()}}));
  for (const char* command : {"dis", "verify"}) {
    const Outcome outcome = run_unkern({command, file});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, output_of({command, file, "--image", "1"}));
    EXPECT_THAT(outcome.err,
                EndsWith("image 0 (sm_250): there is no table for sm_250; passed over\n"));
    EXPECT_THAT(refusal_of({command, file, "--image", "0"}), HasSubstr("no table for sm_250"));
  }
}

TEST(Dis, RawBytesPrintAsTheyDoInAKernel) {
  const Scratch scratch;
  const Buffer cubin = plain_cubin();
  const elf::File file(cubin);
  const Bytes code = file.data(*file.find(".text._Z5scalePff"));
  const std::string words = scratch.write("words", code);

  const std::string lines = output_of({"dis", "--raw", "--arch", "sm_75", words});
  EXPECT_THAT(lines, HasSubstr("EXIT"));
  EXPECT_THAT(output_of({"dis", fixture_path("plain.fatbin")}),
              HasSubstr(lines.substr(0, lines.find(';'))));
  EXPECT_THAT(
      output_of({"dis", "--raw", "--arch=sm_75", "--base=0x200", "--style=cuobjdump", words}),
      StartsWith("        /*0200*/ "));

  EXPECT_THAT(refusal_of({"dis", "--raw", words}), HasSubstr("--arch is required"));
  EXPECT_THAT(refusal_of({"dis", "--raw", "--arch=sm_7", words}), HasSubstr("no table for sm_7"));
  EXPECT_THAT(refusal_of({"dis", "--raw", "--arch=sm_75", scratch.write("cut", code.first(20))}),
              EndsWith("/cut: at 0x10: the last instruction has 4 of its 16 bytes\n"));
}

TEST(Dis, OnlyATerminalGetsColour) {
  for (const Line& line : {Line{"dis", fixture_path("kernels.fatbin"), "--hex"},
                           Line{"dis", fixture_path("libsmall.a"), "--style=cuobjdump"},
                           Line{"ls", fixture_path("kernels.fatbin")}}) {
    const std::string plain = output_of(line);
    const std::string coloured = output_of(line, {.terminal = true});
    EXPECT_THAT(plain, Not(HasSubstr("\x1b")));
    EXPECT_THAT(coloured, HasSubstr("\x1b["));
    EXPECT_EQ(without_colour(coloured), plain);
    EXPECT_EQ(output_of(line, {.terminal = true, .environment = {"NO_COLOR=1"}}), plain);
  }
}

TEST(Asm, AKernelsListingGivesItsWords) {
  const Scratch scratch;
  const Buffer cubin = plain_cubin();
  const elf::File file(cubin);
  output_of({"dis", scratch.write("f", cubin), "--id=0.2", "--hex", "-o", scratch.path("k.sass")});
  EXPECT_EQ(output_of({"asm", "--raw", "--arch=sm_75", scratch.path("k.sass"), "-o", "-"}),
            as_text(file.data(*file.find(".text._Z5scalePff"))));
}

TEST(Asm, WritesNothingOnFailure) {
  const Scratch scratch;
  const std::string_view text = "NOP ;\nNOPE ;\n";
  const std::string source = scratch.write("k.sass", Buffer(text.begin(), text.end()));
  EXPECT_THAT(refusal_of({"asm", "--raw", "--arch=sm_75", source, "-o", scratch.path("out")}),
              HasSubstr("/k.sass:2:1: sm_75 has no instruction `NOPE`"));
  EXPECT_THAT(scratch.files(), ElementsAre("k.sass"));
}

TEST(Asm, TheExampleBecomesACubin) {
  const Scratch scratch;
  output_of({"asm", source_path("examples/scale.sass"), "-o", scratch.path("scale.cubin")});
  EXPECT_THAT(output_of({"ls", scratch.path("scale.cubin")}),
              EndsWith("160     8       0        0  scale\n"));
}

TEST(Patch, KeepsTheModeAndSaysWhatItChanged) {
  const Scratch scratch;
  const std::string file = scratch.write("in", fixture("kernels.fatbin"));
  std::filesystem::permissions(file, std::filesystem::perms{0750});
  std::string text = output_of({"dis", file, "--arch=sm_86", "-k", "scale"});
  text.insert(text.find("    [B"), "MOV R40, RZ\n");
  const Outcome outcome = run_unkern(
      {"patch", file, scratch.write("k.sass", as_bytes(text)), "-o", scratch.path("out")});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("k.sass:7: _Z5scalePff: raised the register count from 8 to 43\n"),
                    HasSubstr("_Z5scalePff is unchanged in sm_120 (image 2), sm_90a (image 1)\n")));
  EXPECT_EQ(std::filesystem::status(scratch.path("out")).permissions(),
            std::filesystem::perms{0750});
  EXPECT_EQ(read_text(file), as_text(fixture("kernels.fatbin")));
}

TEST(Patch, LeavesNothingWhenTheDiskIsFull) {
  const Scratch scratch;
  const std::string file = fixture_path("plain.fatbin");
  output_of({"dis", file, "-o", scratch.path("k.sass")});
  EXPECT_THAT(refusal_of({"patch", file, scratch.path("k.sass"), "-o", "/dev/full"}),
              HasSubstr("/dev/full: cannot write: No space"));
}

TEST(Forms, ListsMnemonicsAndExplainsOne) {
  EXPECT_THAT(output_of({"forms", "--arch=sm_90a"}), HasSubstr("\nHGMMA\n"));
  EXPECT_THAT(output_of({"forms", "--arch=sm_86", "iadd3"}),
              AllOf(HasSubstr("IADD3.X Ra"), HasSubstr("R 16-23")));
  EXPECT_THAT(refusal_of({"forms", "--arch=sm_86", "HGMMA"}), HasSubstr("no instruction `HGMMA`"));
}

TEST(Archs, SaysWhatEachTableWasCheckedAgainst) {
  EXPECT_THAT(output_of({"archs"}), testing::ContainsRegex("\nsm_121f .* nvdisasm 13"));
  EXPECT_THAT(output_of({"archs", "--json"}),
              HasSubstr(R"({"name": "sm_75", "oracle": "nvdisasm)"));
}

TEST(Verify, CountsInstructionsAndRawWords) {
  EXPECT_EQ(output_of({"verify", fixture_path("large.fatbin")}),
            "1 image, 1 kernel, 4232 instructions, 0 raw words, 0 differences\n");

  const Scratch scratch;
  Buffer cubin = plain_cubin();
  std::fill_n(cubin.data() + elf::File(cubin).find(".text._Z5scalePff")->offset, 16, 0xff);
  const std::string file = scratch.write("f", cubin);
  EXPECT_THAT(output_of({"verify", file}), StartsWith("0.2 sm_75 _Z5scalePff: 1 raw word, 0 diff"));
  EXPECT_EQ(output_of({"verify", file, "--json"}),
            R"({"images": 1, "kernels": 2, "instructions": 32, "raw": 1, "differences": 0})"
            "\n");
}

}  // namespace
}  // namespace unkern::test
