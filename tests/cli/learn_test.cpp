#include <gmock/gmock.h>

#include "helpers/files.h"
#include "helpers/process.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

Outcome learn_toy(const std::string& table) {
  return run_unkern({"learn", "--arch", "sm_999", "--oracle", UNKERN_TOY_NVDISASM, "-o", table});
}

TEST(Learn, ANewArchitectureNeedsOnlyItsNameAndResumes) {
  const Scratch scratch;
  const std::string table = scratch.path("toy.table");
  const Outcome learned = learn_toy(table);
  ASSERT_EQ(learned.status, 0) << learned.err;
  EXPECT_THAT(learned.err, HasSubstr("sm_999: 3 mnemonics"));

  const std::string line = "    [B------:R-:W-:-:S01]  @P1  LOAD.64 R4, [R2+0x8] ;\n";
  const std::string source = scratch.write("source", Buffer(line.begin(), line.end()));
  const std::string words = scratch.path("words");
  EXPECT_EQ(run_unkern({"asm", "--raw", "--table", table, source, "-o", words}).err, "");
  EXPECT_EQ(run_unkern({"dis", "--raw", "--table", table, words}).out, line);

  const std::string whole = read_text(table);
  const std::string part = whole.substr(0, whole.rfind("opcode ")) + "end\n";
  scratch.write("again.table.partial", Buffer(part.begin(), part.end()));
  EXPECT_THAT(learn_toy(scratch.path("again.table")).err, HasSubstr("2 opcodes resumed"));
  EXPECT_EQ(read_text(scratch.path("again.table")), whole);
  EXPECT_THAT(scratch.files(), testing::ElementsAre("again.table", "source", "toy.table", "words"));
}

TEST(Learn, SaysSoWhenThereIsNoOracle) {
  const Scratch scratch;
  const Outcome outcome = run_unkern({"learn", "--arch", "sm_90", "-o", scratch.path("t")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("nvdisasm"));
  EXPECT_THAT(scratch.files(), testing::IsEmpty());
}

TEST(Learn, SaysSoWhenTheOracleCrashes) {
  const Scratch scratch;
  const std::string script = "#!/bin/sh\nkill -SEGV $$\n";
  const std::string oracle = scratch.write("an $(oracle)", Buffer(script.begin(), script.end()));
  std::filesystem::permissions(oracle, std::filesystem::perms::owner_all);
  const Outcome outcome =
      run_unkern({"learn", "--arch", "sm_90", "--oracle", oracle, "-o", scratch.path("t")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("an $(oracle)"), HasSubstr("it crashed")));
}

TEST(Learn, TheEmittedAssemblerNeedsOnlyACompiler) {
  if constexpr (IS_SANITIZED != 0) GTEST_SKIP() << "it is the same program in every build";
  const Scratch scratch;
  const std::string table = source_path("tables/sm_50.table");
  const std::string cubin = source_path("tests/fixtures/older/sm_50.cubin");
  run_unkern({"learn", "--arch", "sm_50", "--table", table, "--emit-cpp", scratch.path("a.cpp")});
  run_unkern({"dis", cubin, "-o", scratch.path("listing")});
  const std::string command =
      "cd " + scratch.path("") + " && " CXX " -std=c++20 a.cpp && ./a.out < listing > bytes";
  ASSERT_EQ(std::system(command.c_str()), 0);
  const std::string bytes = read_text(scratch.path("bytes"));
  EXPECT_GT(bytes.size(), 1000U);
  EXPECT_EQ(bytes, run_unkern({"asm", "--raw", scratch.path("listing"), "-o", "-"}).out);
}

}  // namespace
}  // namespace unkern::test
