// Launching from C++, and with the command. The kernels are those of fixtures/src/launch.cu.

#include <gmock/gmock.h>
#include <unkern/editable.h>

#include "helpers/files.h"
#include "helpers/process.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;

EditableKernel kernel_named(const std::string& name) {
  return EditableBinary::load(fixture_path("launch.fatbin"))
      .kernel({.archs = {"sm_90"}, .names = {name}});
}

struct Pair {
  int first;
  double second;
};

TEST(Launch, NumbersTakeTheSizesAndTypesOfTheirParameters) {
  std::vector<double> out(8);
  kernel_named("typed").launch(
      {}, {Array(out), -3, 65535, -7, -(1LL << 40), 2, 0.1, RawValue::of(Pair{5, 6.5})});
  EXPECT_THAT(out, ElementsAre(-3, 65535, -7, -0x1p40, 2, 0.1, 5, 6.5));
}

TEST(Launch, RefusesArgumentsThatDoNotFitBeforeAnythingRuns) {
  std::vector<double> out(8);
  const EditableKernel kernel = kernel_named("typed");
  const auto refusal = [&](std::size_t index, const Argument& wrong) {
    std::vector<Argument> arguments{Array(out), 1, 1, 1, 1, 1, 1, RawValue::of(Pair{})};
    arguments[index] = wrong;
    return error_of([&] { kernel.launch({}, arguments); });
  };
  EXPECT_THAT(refusal(1, 256),
              HasSubstr("argument 2: 256 does not fit its parameter (signed char, 1 byte)"));
  EXPECT_THAT(refusal(3, 2.5), HasSubstr("argument 4: a float does not fit its parameter (int, "));
  EXPECT_THAT(refusal(0, 2.5), HasSubstr("argument 1: a float does not fit"));
  EXPECT_THAT(refusal(3, Array(out)), HasSubstr("an array does not fit"));
  EXPECT_THAT(refusal(6, Array(out)), HasSubstr("an array does not fit its parameter (double"));
  EXPECT_THAT(refusal(7, RawValue::of(1)), HasSubstr("a value of 4 bytes does not fit"));
  EXPECT_THAT(
      error_of([&] { kernel.launch({}, {Array(out)}); }),
      HasSubstr("it takes 8 arguments (of 8, 1, 2, 4, 8, 4, 8, 16 bytes), and was given 1"));
  EXPECT_EQ(out, std::vector<double>(8));
}

TEST(Launch, ArraysThatOverlapStillDo) {
  std::array<char, 64> bytes{};
  std::array<long long, 1> distance{};
  const std::span all(bytes);
  kernel_named("distance")
      .launch({}, {Array(all.subspan(24)), Array(all.first(25)), Array(distance)});
  EXPECT_EQ(distance[0], -24);
}

TEST(Launch, AKernelCannotReachPastItsArray) {
  std::vector<unsigned> data{1, 2, 3, 0, 0, 9};
  const std::span all(data);
  try {
    kernel_named("copy").launch({.block = {3}}, {Array(all.first(3)), Array(all.subspan(3, 2))});
    FAIL();
  } catch (const KernelFault& fault) {
    EXPECT_EQ(fault.kind, KernelFault::Kind::kOutOfBounds);
  }
  EXPECT_EQ(data.back(), 9);
}

TEST(Launch, AConstArrayStaysAsItIs) {
  const std::vector<unsigned> fixed{1, 2};
  std::vector<unsigned> other{3, 4};
  const EditableKernel copy = kernel_named("copy");
  EXPECT_THAT(error_of([&] {
                copy.launch({.block = {2}}, {Array(other), Array(fixed)});
              }),
              HasSubstr("argument 2 is read-only"));
  copy.launch({.block = {2}}, {Array(fixed), Array(other)});
  EXPECT_THAT(other, ElementsAre(1, 2));
}

TEST(Launch, WhatPollThrowsEndsAnEndlessKernel) {
  std::array<unsigned, 1> stop{};
  std::array<unsigned, 1> turns{};
  LaunchOptions options;
  options.poll = [] { throw std::logic_error("enough"); };
  EXPECT_THROW(kernel_named("spin").launch({}, {Array(stop), Array(turns)}, options),
               std::logic_error);
}

/// `unkern launch`, with the words of `line`, in which @ stands for a scratch folder.
class LaunchCommand : public testing::Test {
 protected:
  Outcome run(std::string_view line,
              const std::string& file = fixture_path("launch.fatbin")) const {
    std::vector<std::string> words = launcher;
    words.insert(words.end(), {"launch", file});
    for (const std::string_view word : split(line, ' ')) {
      std::string& own = words.emplace_back(word);
      for (std::size_t at = 0; (at = own.find('@')) != std::string::npos;)
        own.replace(at, 1, scratch.path(""));
    }
    return run_unkern(words);
  }

  std::string output_of(std::string_view line) const {
    const Outcome outcome = run(line);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    return outcome.out;
  }

  std::string complaint_of(int status, std::string_view line) const {
    const Outcome outcome = run(line);
    EXPECT_EQ(outcome.status, status) << line;
    EXPECT_EQ(outcome.out, "");
    return outcome.err;
  }

  Scratch scratch;
  std::vector<std::string> launcher;
};

TEST_F(LaunchCommand, ShowsTheArraysThatChanged) {
  EXPECT_EQ(output_of("-k copy --grid 1 --block 3 3xu32:4,5,6 4xi32:-1"),
            "argument 2 = 4xi32:4,5,6,-1\n");
  EXPECT_EQ(output_of("-k places --arch sm_80 --grid 1,1,2 --block 1,2 4xu32"),
            "argument 1 = 4xu32:0,1,100,101\n");
  EXPECT_EQ(output_of("-k cluster_ranks --grid 4 --block 1 --cluster 2 4xu32"),
            "argument 1 = 4xu32:0,1,0,1\n");
  EXPECT_EQ(output_of("-k typed --grid 1 --block 1 8xf64 -3 u16:9 -7 0x10 2 f64:0.1 "
                      "bytes:0500000000000000000000000000f03f"),
            "argument 1 = 8xf64:-3,9,-7,16,2,0.1,5,1\n");
  EXPECT_EQ(output_of("-k count --grid 1 --block 3 --variable counter=1xu32:5 --variable "
                      "step=2xu32:10,100"),
            "counter = 1xu32:125\n");
  EXPECT_EQ(output_of("-k say --grid 1 --block 1 42"), "number 42\n");
}

TEST_F(LaunchCommand, TakesAListing) {
  EXPECT_EQ(run("--grid 1 --block 2 2xf32:1,-2 2.5", source_path("examples/scale.sass")).out,
            "argument 1 = 2xf32:2.5,-5\n");
}

TEST_F(LaunchCommand, ReadsAndWritesNpyFiles) {
  EXPECT_EQ(output_of("-k copy --grid 1 --block 1 3xu32:1,2,3:@a.npy 3xu32:@b.npy"), "");
  const std::string before = read_text(scratch.path("a.npy"));
  EXPECT_NE(read_text(scratch.path("b.npy")), before);
  output_of("-k copy --grid 1 --block 3 @a.npy @b.npy:@b.npy");
  EXPECT_EQ(read_text(scratch.path("b.npy")), before);

  for (const char* arguments : {"@a.npy @b.npy:@a.npy", "@a.npy:@c.npy @b.npy:@c.npy",
                                "@a.npy @b.npy --profile @a.npy", "@a.npy @b.npy:@no/c.npy"})
    complaint_of(2, concat("-k copy --grid 1 --block 3 ", arguments));
  complaint_of(1, "-k copy --grid 1 --block 4 4xu32 @a.npy:@a.npy --profile @p.json");
  EXPECT_EQ(read_text(scratch.path("a.npy")), before);
  EXPECT_THAT(scratch.files(), ElementsAre("a.npy", "b.npy"));
}

TEST_F(LaunchCommand, LooksForRacesAndProfilesIfAsked) {
  const std::string line = "-k reverse --grid 1 --block 64 --shared 256 --races 64xu32 ";
  EXPECT_THAT(complaint_of(1, line + "0"), HasSubstr("reverse"));
  output_of(line + "1 --profile @p.json");
  EXPECT_THAT(read_text(scratch.path("p.json")), HasSubstr(R"("executions": 2, "lanes": 64)"));
}

TEST_F(LaunchCommand, NamesApproximations) {
  EXPECT_THAT(run("-k sine --grid 1 --block 1 1xf32:1").err, HasSubstr("MUFU.SIN"));
}

TEST_F(LaunchCommand, NotesAnArgumentOfAnotherType) {
  const auto notes = [&](std::string_view out, std::string_view number) {
    return run(concat("-k typed --grid 1 --block 1 ", out, " 0 0 u32:0 0 ", number,
                      " 0 bytes:", std::string(32, '0')))
        .err;
  };
  EXPECT_EQ(notes("8xf64", "f32:1"), "");
  EXPECT_EQ(notes("64xu8", "1"), "");
  EXPECT_THAT(notes("16xf32", "1"),
              HasSubstr("1 has 32-bit floats, and its parameter is `double*`"));
  EXPECT_THAT(notes("8xf64", "i32:1"), HasSubstr("argument 6 has 32-bit integers"));
}

TEST_F(LaunchCommand, RefusesBadInput) {
  const std::pair<const char*, const char*> cases[] = {
      {"--grid 1 --block 1", "kernels are selected; choose one with -k or --id"},
      {"-k copy --grid 1 --block 1 1xu32", "it takes 2 arguments"},
      {"-k say --grid 1 --block 1 i64:1", "a value of 8 bytes does not fit"},
      {"-k say --grid 1,x --block 1 1", "--grid: `1,x` is not"},
      {"-k say --grid 0 --block 1 1", "grid"},
      {"-k say --grid 1,65536 --block 1 1", "grid"},
      {"-k say --grid 1 --block 1025 1", "block"},
      {"-k say --grid 1 --block 1 --shared 999999 1", "shared"},
      {"-k say --grid 1 --block 1 --gpu --races 1", "excludes"},
      {"-k count --grid 1 --block 1 --variable other=1xu32", "no variable `other`"},
      {"-k count --grid 1 --block 1 --variable step=1xu32", "has 8 bytes, and its array has 4"},
  };
  for (const auto& [line, message] : cases) EXPECT_THAT(complaint_of(2, line), HasSubstr(message));
  EXPECT_THAT(run("--id 0.3 --grid 1 --block 1", source_path("tests/fixtures/amd/gfx90a.co")).err,
              HasSubstr("only NVIDIA's kernels"));
}

// The stand-in of `unkern run` takes the place of the driver.
TEST_F(LaunchCommand, GoesThroughADriver) {
  if (IS_SANITIZED) GTEST_SKIP() << "the sanitizers' library must be the first that is loaded";
  launcher = {"run", "--arch", "sm_86", "--", "/proc/self/exe"};
  EXPECT_THAT(output_of("-k reverse --gpu --grid 1 --block 3 --shared 65536 3xu32:4,5,6 1"),
              MatchesRegex("argument 1 = 3xu32:6,5,4\n[0-9]+ us on .*\n"));
  EXPECT_THAT(output_of("-k count --gpu --grid 1 --block 3 --variable counter=1xu32:5 --variable "
                        "step=2xu32:10,100"),
              HasSubstr("counter = 1xu32:125\n"));
  EXPECT_THAT(complaint_of(1, "-k copy --gpu --grid 1 --block 1 0 0"), HasSubstr("on the GPU"));
  EXPECT_THAT(complaint_of(2, "-k cluster_ranks --gpu --grid 1 --block 1 1xu32"),
              HasSubstr("none of the selected code runs on a GPU of sm_86"));
  launcher[2] = "sm_90";
  EXPECT_THAT(output_of("-k cluster_ranks --gpu --grid 4 --block 1 --cluster 2 4xu32"),
              HasSubstr("4xu32:0,1,0,1\n"));
}

}  // namespace
}  // namespace unkern::test
