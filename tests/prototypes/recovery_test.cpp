#include "compiled.h"

namespace unkern::test {
namespace {

// Such as "i4(p f8 ...)". A spare parameter has a question mark.
std::string outline(const Prototype& function) {
  const auto letters = [](const AbiType& type) {
    const std::string kind(1, "vipfm?"[static_cast<int>(type.kind)]);
    return kind == "v" || kind == "p" || kind == "?" ? kind : base::concat(kind, type.size);
  };
  std::vector<std::string> items;
  for (const AbiParameter& parameter : function.parameters)
    items.push_back(letters(parameter.type) + (parameter.is_spare ? "?" : ""));
  if (function.is_variadic) items.emplace_back("...");
  return base::concat(letters(function.returns), "(", base::join(items, " "), ")");
}

class Recovery : public Compiled {
 protected:
  void recover(const std::string& library) { found_ = recover_prototypes(library); }

  const Prototype& function(std::string_view name) const {
    const auto found = std::ranges::find(found_.functions, name, &Prototype::name);
    if (found == found_.functions.end()) throw std::runtime_error(base::concat("no ", name));
    return *found;
  }

  std::string names_of(std::string_view name) const {
    std::vector<std::string> names;
    for (const AbiParameter& parameter : function(name).parameters) names.push_back(parameter.name);
    return base::join(names, " ");
  }

  // Each `// name outline` in the source must hold.
  void expect_outlines(std::string_view source) const {
    for (std::size_t at = 0; (at = source.find("// ", at)) != std::string_view::npos;) {
      at += 3;
      const std::string_view line = source.substr(at, source.find('\n', at) - at);
      const std::string_view name = line.substr(0, line.find(' '));
      EXPECT_EQ(base::concat(name, " ", outline(function(name))), line);
    }
  }

  Prototypes found_;
};

TEST_F(Recovery, FollowsHandlersAndDoubtsWhatTheCodeCannotShow) {
  constexpr std::string_view kSource = R"(extern "C" {
    struct Big { long v[12]; };
    int parse(int), many(long, long, long, long, long, long, long);
    void take(Big*);
    int caught(int a, long, long, long, long, long, int fallback) {
      try { return parse(a); } catch (...) { return fallback; }
    }
    int pushes(int a) {
      volatile int kept = a;
      try { return many(1, 2, 3, 4, 5, 6, 7); } catch (...) { return kept; }
    }
    void hands(Big big) { take(&big); }
    double stores(double a, double* p) { return *p = a; }
    __int128 product(long a, long b) { return (__int128)a * b; }
  })";
  recover(compile("a.cpp", kSource, {"c++", "-O2", "-s"}));
  EXPECT_EQ(function("caught").parameters.back().location, "stack+0");
  EXPECT_THAT(function("pushes").parameters.back().location,
              testing::Not(testing::HasSubstr("stack")));
  EXPECT_THAT(outline(function("hands")), testing::EndsWith(" m256?)"));
  for (const char* name : {"stores", "product"})
    EXPECT_EQ(function(name).confidence, Confidence::kMedium) << name;
}

class EverydayCode : public Recovery, public testing::WithParamInterface<const char*> {
 protected:
  std::string source_ = read_text(source_path("tests/prototypes/everyday.c"));
};

TEST_P(EverydayCode, HasItsTypes) {
  SKIP_WITHOUT(GetParam());
  for (const char* level : {"-O1", "-O2", "-O3"}) {
    SCOPED_TRACE(level);
    recover(compile("a.c", source_, {GetParam(), level, "-s"}));
    expect_outlines(source_);
    EXPECT_EQ(names_of("logged"), "handle rows alpha");
  }
}

TEST_P(EverydayCode, CanBeCalledAsItsSourceWouldBe) {
  SKIP_WITHOUT(GetParam());
  const std::string program = write("main.c", R"(
    #include <stdio.h>
    #include "found.h"
    int main(void) {
      float floats[] = {1, 2};
      int seven = 7;
      say("%g %g %g %d %d %ld", scale(floats, 1, 1.5), widen(1L << 33, 2, 4), (double)extended(3),
          sum(8, 1, 2, 3, 4, 5, 6, 7, 8), choose(4, 0, 0, 9.5),
          through_plt(1, 2, 3, 4, 5, 6, 1, &seven, 1L << 32));
    })");
  for (const char* level : {"-O0", "-O2"}) {
    write("found.h",
          to_header(recover_prototypes(compile("a.c", source_, {GetParam(), level, "-s"}))));
    must_run({"cc", program, library_, "-o", scratch_.path("main")});
    EXPECT_EQ(must_run({scratch_.path("main")}), "3 8.58993e+09 9 36 9 30064771116") << level;
  }
}

TEST_P(EverydayCode, IsDescribedByItsDebugInformation) {
  SKIP_WITHOUT(GetParam());
  constexpr std::string_view kSource = R"(
    typedef struct { long id; double weight; } Pair;
    typedef struct { long words[5]; } Big;
    // ignores v(p i2 f4)
    void ignores(const char* text, short length, float unused) {}
    // split i16(i8 f8 m40)
    Pair split(Pair pair, Big big) { return pair; }
    // fill m40(p i4)
    Big fill(int seed) { return (Big){seed}; }
  )";
  for (const char* version : {"-gdwarf-4", "-gdwarf-5"}) {
    recover(compile("a.c", kSource, {GetParam(), "-O2", version, "-gz"}));
    expect_outlines(kSource);
    EXPECT_EQ(names_of("ignores"), "text length unused");
    EXPECT_EQ(names_of("split"), "pair_0 pair_1 big");
  }
}

INSTANTIATE_TEST_SUITE_P(Compilers, EverydayCode, testing::Values("gcc", "clang"));

TEST_F(Recovery, ErrsOnTheSafeSideWhereTheCodeCannotTell) {
  recover(compile("a.c", R"(
    extern int (*hook)(int, double);
    int stub(int a, double b) { return 1; }
    int hand_on(int a, double b) { return hook(a, b); })"));
  for (const char* name : {"stub", "hand_on"}) {
    EXPECT_THAT(outline(function(name)),
                testing::HasSubstr("(i8? i8? i8? i8? i8? i8? f8? f8? f8? f8? f8? f8? f8? f8?"));
    EXPECT_EQ(function(name).confidence, Confidence::kLow);
    EXPECT_THAT(function(name).doubts, testing::Not(testing::IsEmpty()));
  }
  EXPECT_EQ(function("hand_on").parameters.back().location, "stack+0");
  EXPECT_THAT(function("hand_on").return_locations, testing::ElementsAre("rax", "xmm0"));
}

TEST_F(Recovery, LearnsFromCallers) {
  constexpr std::string_view kSource = R"(
    int total;
    // ignores_last i4(p i4 f8)
    int ignores_last(int* p, int n, double x) { return *p * n; }
    void caller(void) { total = ignores_last(&total, 3, 2.5); }
  )";
  recover(compile("a.c", kSource));
  expect_outlines(kSource);
}

TEST_F(Recovery, LearnsFromMangledNames) {
  constexpr std::string_view kSource = R"(
    // _Z7ignoresPcsf i4(p i2 f4)
    int ignores(char*, short, float) { return 0; }
    void imported(unsigned long, void*);
    // relay i4(i8 p i8?)
    extern "C" int relay(unsigned long n, void* p) { imported(n, p); return 0; }
  )";
  recover(compile("a.cpp", kSource));
  expect_outlines(kSource);
}

TEST_F(Recovery, TakesNamesFromALoggerButNotFromOtherUsesOfItsFormat) {
  recover(compile("a.c", R"(
    __attribute__((noinline)) long measure(const char* text) { return __builtin_strlen(text); }
    void log_call(const char*, const void*, const void*);
    int traced(long first, void* buffer, long size) {
      if (measure("buffer={:#X} size={}") > first) log_call("buffer={:#X} size={}", &buffer, &size);
      return 0;
    })"));
  EXPECT_EQ(names_of("traced"), "arg0 buffer size");
  EXPECT_EQ(outline(function("traced")), "i4(i8 p i8)");
}

TEST_F(Recovery, GoesOnAfterAFunctionThatCannotBeAnalysed) {
  recover(compile("a.s", R"(
    .globl broken, sound
    .type broken, @function
    .type sound, @function
    broken: .byte 0x06
    sound: xor %edx, %edx; pxor %xmm1, %xmm1; lea (%rdi,%rdx), %eax; ret
  )"));
  EXPECT_EQ(function("broken").confidence, Confidence::kUnknown);
  EXPECT_GE(function("broken").parameters.size(), 14);
  EXPECT_EQ(outline(function("sound")), "i4(i4)");
}

}  // namespace
}  // namespace unkern::test
