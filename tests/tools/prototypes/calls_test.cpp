// A stand-in knows only the recovered header, and spoils every register that it does not hand on.

#include "compiled.h"
#include "helpers/corruption.h"
#include "random_library.h"

namespace unkern::test {
namespace {

constexpr unsigned kRandomFunctions = 54;
constexpr std::array kLevels = {"-O0", "-O1", "-O2", "-O3"};

std::string spoiler() {
  std::string text = "void spoil(void); __asm__(\"spoil: movabs $0x5a5a5a5a5a5a5a5a, %rax;";
  for (const char* name : {"rdi", "rsi", "rdx", "rcx", "r8", "r9"})
    put(text, "mov %rax, %", name, ";");
  for (int i = 0; i < 8; ++i) put(text, "movq %rax, %xmm", i, ";");
  return text + "ret\");\n";
}

std::string stand_in(const Prototype& function, std::string_view header) {
  const std::size_t name = header.find(concat(" ", function.name, "("));
  const std::size_t start = header.rfind('\n', name) + 1;
  const std::string_view result = header.substr(start, name - start);
  std::vector<std::string> arguments;
  for (const AbiParameter& parameter : function.parameters) arguments.push_back(parameter.name);
  return concat(function.convention == Convention::kMicrosoft ? "__attribute__((ms_abi)) " : "",
                result, " stand_in_", header.substr(name + 1, header.find(';', name) - name - 1),
                " { spoil(); ", result == "void" ? "" : concat(result, " r = "), function.name, "(",
                join(arguments, ", "), "); spoil(); ", result == "void" ? "" : "return r; ", "}\n");
}

class Calls : public Compiled, public testing::WithParamInterface<const char*> {
 protected:
  void generate(Variety variety) {
    made_ = random_library(corruption_seed(), kRandomFunctions, variety);
    // Compilers differ on how some of the rare types are passed.
    must_run({GetParam(), "-w", "-c", write("main.c", made_.program), "-o", object_});
  }

  // Returns a line for each function whose stand-in acts otherwise.
  std::string call_all(const char* level, const char* symbols) {
    found_ = recover_prototypes(compile("library.c", made_.source, {GetParam(), level, symbols}));
    EXPECT_GT(found_.functions.size(), kRandomFunctions);
    const std::string header = to_header(found_);
    std::string stand_ins = header + spoiler();
    for (const Prototype& function : found_.functions) {
      EXPECT_NE(function.confidence, Confidence::kUnknown) << function.name << level;
      stand_ins += stand_in(function, header);
    }
    must_run({"cc", "-w", write("stand_ins.c", stand_ins), object_, library_, "-o",
              scratch_.path("main")});
    return must_run({scratch_.path("main")});
  }

  void expect_no_sure_mistake(const char* level, const char* symbols) {
    SCOPED_TRACE(concat(level, " ", symbols));
    const std::string broken = "\n" + call_all(level, symbols);
    for (const Prototype& function : found_.functions) {
      EXPECT_EQ(function.doubts.empty(), function.confidence == Confidence::kHigh);
      if (function.confidence != Confidence::kHigh) continue;
      if (const auto at = broken.find("\n" + function.name + ":"); at != std::string::npos)
        ADD_FAILURE() << "breaks " << broken.substr(at + 1, broken.find('\n', at + 1) - at - 1);
      EXPECT_EQ(function.convention == Convention::kMicrosoft,
                made_.microsoft.contains(function.name.substr(0, function.name.find('_'))))
          << function.name;
    }
  }

  double share_of_sure() const {
    const auto sure =
        std::ranges::count(found_.functions, Confidence::kHigh, &Prototype::confidence);
    return static_cast<double>(sure) / static_cast<double>(found_.functions.size());
  }

  RandomLibrary made_;
  Prototypes found_;
  std::string object_ = scratch_.path("main.o");
};

TEST_P(Calls, GiveTheRightResultsThroughTheRecoveredHeader) {
  SKIP_WITHOUT(GetParam());
  generate(Variety::kCommon);
  for (const char* level : kLevels) EXPECT_EQ(call_all(level, "-s"), "") << level;
}

TEST_P(Calls, NeverBreakAtHighConfidence) {
  SKIP_WITHOUT(GetParam());
  // Each level has one variety, and the next seed gives it the other.
  for (unsigned turn = 0; turn < 2; ++turn) {
    generate((corruption_seed() + turn) % 2 == 0 ? Variety::kAll : Variety::kWithMicrosoft);
    expect_no_sure_mistake(kLevels[turn], "-s");
    expect_no_sure_mistake(kLevels[turn + 2], "-s");
    expect_no_sure_mistake(kLevels[2 - 2 * turn], "-g");
    EXPECT_GT(share_of_sure(), 0.5) << "to doubt everything would be too easy";
  }
}

INSTANTIATE_TEST_SUITE_P(Compilers, Calls, testing::Values("gcc", "clang"));

}  // namespace
}  // namespace unkern::test
