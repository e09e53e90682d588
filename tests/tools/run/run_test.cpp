#include <gmock/gmock.h>

#include "helpers/files.h"
#include "helpers/process.h"
#include "object/container/fatbin.h"
#include "tools/run/images.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

constexpr const char* kScaled = "2.5 10, error 0\n";

Outcome run_with(const std::string& fatbin, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "run");
  return run_unkern(arguments, {.environment = {"FATBIN=" + fatbin}});
}

Outcome run(const std::vector<std::string>& arguments) {
  return run_with(fixture_path("kernels.fatbin"), arguments);
}

/// A fatbin whose kernel `scale` has these instructions.
std::string fatbin_with(const Scratch& scratch, const std::string& instructions) {
  const std::string listing =
      ".target sm_90\n.kernel _Z5scalePff\n.param 8\n.param 4\n" + instructions;
  const std::string cubin = scratch.path("k.cubin");
  EXPECT_EQ(run_unkern({"asm", scratch.write("k.sass", as_bytes(listing)), "-o", cubin}).err, "");
  const container::PlainCubin cubins[] = {{90, to_buffer(as_bytes(read_text(cubin)))}};
  return scratch.write("k.fatbin", container::make_fatbin(cubins));
}

std::vector<Image> cubins(const std::vector<std::string>& archs) {
  std::vector<Image> images;
  for (const std::string& arch : archs) images.push_back({images.size(), ImageKind::kCubin, arch});
  return images;
}

TEST(Run, StandsInForASharedAndForAStaticRuntime) {
  for (const char* program : {SHARED_PROGRAM, STATIC_PROGRAM}) {
    const Outcome outcome = run({"--", program, "scale"});
    EXPECT_EQ(outcome.out, kScaled) << program;
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(outcome.status, 0);
  }
}

TEST(Run, ReplacesTheStaticRuntimeOfALibraryThatIsOpenedLater) {
  EXPECT_EQ(run({"--", STATIC_PROGRAM, STATIC_PLUGIN}).out, kScaled);
}

TEST(Run, SaysWhatToDoAboutAStrippedProgram) {
  const Outcome outcome = run({"--", STRIPPED_PROGRAM, "scale"});
  EXPECT_THAT(outcome.err, HasSubstr("without stripping, or with `nvcc -cudart shared`"));
  EXPECT_EQ(outcome.status, 2);
}

TEST(Run, SaysWhatToDoAboutPtx) {
  const Buffer mixed = fixture("mixed.fatbin");
  std::size_t at = sizeof(container::FatbinHeader);
  for (int i = 0; i < 2; ++i) at += container::read_entry(mixed, at).size();
  const std::uint64_t size = container::read_entry(mixed, at).size();
  Buffer only_ptx = to_buffer(Bytes(mixed).first(8));
  append(only_ptx, bytes_of(size));
  append(only_ptx, Bytes(mixed).subspan(at, size));

  const Scratch scratch;
  const Outcome outcome = run_with(scratch.write("ptx", only_ptx), {"--", STATIC_PROGRAM, "scale"});
  EXPECT_THAT(outcome.err, HasSubstr("scale(float*, float): it has only PTX"));
  EXPECT_THAT(outcome.err, HasSubstr("nvcc -arch=sm_90"));
  EXPECT_THAT(outcome.out, HasSubstr("error 209"));
  EXPECT_EQ(outcome.status, 2);
}

TEST(Run, IsTheNewestGpuThatTheProgramHasCodeForUnlessTold) {
  EXPECT_EQ(run({"--", STATIC_PROGRAM, "arch"}).out, "sm_120\n");
  EXPECT_EQ(run({"--arch", "sm_89", "--", STATIC_PROGRAM, "arch", "scale"}).out,
            std::string("sm_89\n") + kScaled);

  const Outcome older = run({"--arch", "sm_80", "--", STATIC_PROGRAM, "scale"});
  EXPECT_THAT(older.err, HasSubstr("the device is an sm_80: run it with `--arch sm_120`"));
  EXPECT_EQ(older.status, 2);
}

TEST(Run, ChoosesAGpuThatRunsTheProgramAndItsLibraries) {
  const std::vector<Image> fatbins[] = {cubins({"sm_50", "sm_80"}),
                                        cubins({"sm_75", "sm_80", "sm_86", "sm_120"})};
  EXPECT_EQ(run::choose_arch(fatbins), "sm_80");
  EXPECT_EQ(run::choose_arch(std::span(fatbins).last(1)), "sm_120");
}

TEST(Run, ChoosesTheImageThatADriverWould) {
  const auto images = cubins({"sm_86", "sm_80", "sm_90a", "sm_90", "sm_100a", "sm_100f"});
  const auto chosen = [&](const char* arch) {
    return run::choose_image(Device(arch), images).arch;
  };
  EXPECT_EQ(chosen("sm_80"), "sm_80");
  EXPECT_EQ(chosen("sm_89"), "sm_86");
  EXPECT_EQ(chosen("sm_90"), "sm_90a");
  EXPECT_EQ(chosen("sm_100"), "sm_100a");
  EXPECT_EQ(chosen("sm_103"), "sm_100f");
  EXPECT_THROW(chosen("sm_120"), Error);
}

TEST(Run, EndsWithTheProgramsStatus) {
  EXPECT_EQ(run({"--", STATIC_PROGRAM, "scale", "fail"}).status, 7);
  EXPECT_EQ(run({"--", STATIC_PROGRAM, "overrun", "fail"}).status, 7);
  EXPECT_EQ(run({"--", STATIC_PROGRAM, "terminate"}).status, 128 + SIGTERM);
}

TEST(Run, NeverSucceedsAfterAFault) {
  const Outcome outcome = run({"--", STATIC_PROGRAM, "overrun", "quit"});
  EXPECT_EQ(outcome.out, "1 4, error 700\n");
  EXPECT_THAT(outcome.err, HasSubstr("scale"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(run({"--", "/bin/sh", "-c", STATIC_PROGRAM " overrun; exit 0"}).status, 1);
}

TEST(Run, LooksForUnwrittenMemoryOnlyWithRaces) {
  EXPECT_EQ(run({"--", STATIC_PROGRAM, "unwritten"}).status, 0);
  EXPECT_EQ(run({"--races", "--", STATIC_PROGRAM, "scale"}).status, 0);
  EXPECT_EQ(run({"--races", "--", STATIC_PROGRAM, "unwritten"}).status, 1);
  EXPECT_EQ(run({"--races", "--allow-unwritten", "--", STATIC_PROGRAM, "unwritten"}).status, 0);
}

TEST(Run, ACallThatItLacksFailsByName) {
  for (const char* program : {SHARED_PROGRAM, STATIC_PROGRAM}) {
    const Outcome outcome = run({"--", program, "graph"});
    EXPECT_EQ(outcome.out, "error 801\n");
    EXPECT_EQ(outcome.err, "unkern: error: cudaGraphCreate: unkern does not implement this call\n");
  }
}

TEST(Run, WhatAKernelPrintsAppearsWhenTheProgramWaits) {
  EXPECT_EQ(run({"--", STATIC_PROGRAM, "greet"}).out, "launched\nhello 7\nwaited\n");
}

TEST(Run, NamesApproximateInstructionsEvenIfTheProgramQuits) {
  const Scratch scratch;
  const std::string fatbin =
      fatbin_with(scratch, "MOV R0, 0x40400000 ;\nMUFU.LG2 R0, R0 ;\nEXIT ;\n");
  EXPECT_THAT(run_with(fatbin, {"--", STATIC_PROGRAM, "scale", "quit"}).err, HasSubstr("MUFU.LG2"));
}

TEST(Run, AnInterruptEndsAnEndlessKernelAndReachesTheProgramsHandler) {
  const Scratch scratch;
  const std::string fatbin =
      fatbin_with(scratch, "MOV R0, RZ ;\nagain:\nIADD3 R0, R0, 0x1, RZ ;\nBRA again ;\nEXIT ;\n");
  const Outcome outcome = run_with(fatbin, {"--", STATIC_PROGRAM, "interrupt"});
  EXPECT_EQ(outcome.out, "handled\n1 4, error 719\n");
  EXPECT_THAT(outcome.err, HasSubstr("interrupted"));
}

TEST(Run, AProfileAddsUpAllProcesses) {
  const Scratch scratch;
  const auto profile_of = [&](const char* script) {
    EXPECT_EQ(run({"--profile", scratch.path("p.json"), "--", "/bin/sh", "-c", script}).status, 0);
    return read_text(scratch.path("p.json"));
  };
  const std::string twice = profile_of(STATIC_PROGRAM " scale scale");
  EXPECT_THAT(twice, HasSubstr("FMUL"));
  EXPECT_EQ(profile_of(STATIC_PROGRAM " scale; " SHARED_PROGRAM " scale"), twice);
  EXPECT_NE(profile_of(STATIC_PROGRAM " scale"), twice);
}

TEST(Run, RefusesBadUsageBeforeTheProgramStarts) {
  const std::vector<std::string> lines[] = {
      {"--arch", "sm_50", "--", STATIC_PROGRAM, "arch"},
      {"--profile", "/no/such/folder/p.json", "--", STATIC_PROGRAM, "arch"},
      {"--profile", STATIC_PROGRAM, "--", STATIC_PROGRAM, "arch"},
      {"--", "no-such-program"},
      {"--", fixture_path("kernels.fatbin")},
      {},
  };
  for (const auto& line : lines) {
    const Outcome outcome = run(line);
    EXPECT_EQ(outcome.status, 2) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(Run, LeavesTheProgramsOwnOptionsAlone) {
  EXPECT_EQ(run({"--", "/bin/echo", "--arch", "-j", "--", "", "[a,b]", "--help"}).out,
            "--arch -j --  [a,b] --help\n");
}

}  // namespace
}  // namespace unkern::test
