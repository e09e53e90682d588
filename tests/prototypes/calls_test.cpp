// A stand-in knows only the recovered header, and spoils every register that it does not hand on.

#include "compiled.h"
#include "random_library.h"
#include "support/corruption.h"

namespace unkern::test {
namespace {

constexpr unsigned kRandomFunctions = 54;

std::string spoiler() {
  std::string text = "void spoil(void); __asm__(\"spoil: movabs $0x5a5a5a5a5a5a5a5a, %rax;";
  for (const char* name : {"rdi", "rsi", "rdx", "rcx", "r8", "r9"})
    base::put(text, "mov %rax, %", name, ";");
  for (int i = 0; i < 8; ++i) base::put(text, "movq %rax, %xmm", i, ";");
  return text + "ret\");\n";
}

std::string stand_in(const Prototype& function, std::string_view header) {
  const std::size_t name = header.find(base::concat(" ", function.name, "("));
  const std::size_t start = header.rfind('\n', name) + 1;
  const std::string_view result = header.substr(start, name - start);
  std::vector<std::string> arguments;
  for (const AbiParameter& parameter : function.parameters) arguments.push_back(parameter.name);
  return base::concat(
      result, " stand_in_", header.substr(name + 1, header.find(';', name) - name - 1),
      " { spoil(); ", result == "void" ? "" : base::concat(result, " r = "), function.name, "(",
      base::join(arguments, ", "), "); spoil(); ", result == "void" ? "" : "return r; ", "}\n");
}

class Calls : public Compiled, public testing::WithParamInterface<const char*> {};

TEST_P(Calls, GiveTheRightResultsThroughTheRecoveredHeader) {
  SKIP_WITHOUT(GetParam());
  const auto [source, program] = random_library(corruption_seed(), kRandomFunctions);
  const std::string object = scratch_.path("main.o");
  must_run({"cc", "-w", "-c", write("main.c", program), "-o", object});

  for (const char* level : {"-O0", "-O1", "-O2", "-O3"}) {
    const Prototypes found =
        recover_prototypes(compile("library.c", source, {GetParam(), level, "-s"}));
    ASSERT_GT(found.functions.size(), kRandomFunctions);
    std::string stand_ins = to_header(found);
    const std::string header = stand_ins;
    stand_ins += spoiler();
    for (const Prototype& function : found.functions) {
      EXPECT_NE(function.confidence, Confidence::kUnknown) << function.name << level;
      stand_ins += stand_in(function, header);
    }
    must_run(
        {"cc", write("stand_ins.c", stand_ins), object, library_, "-o", scratch_.path("main")});
    EXPECT_EQ(must_run({scratch_.path("main")}), "") << level;
  }
}

INSTANTIATE_TEST_SUITE_P(Compilers, Calls, testing::Values("gcc", "clang"));

}  // namespace
}  // namespace unkern::test
