#include "compiled.h"

namespace unkern::test {
namespace {

// Such as "i4(p f8 ...)". A spare parameter has a question mark.
std::string outline(const Prototype& function) {
  const auto letters = [](const AbiType& type) {
    const std::string kind(1, "vipfm?"[static_cast<int>(type.kind)]);
    return kind == "v" || kind == "p" || kind == "?" ? kind : concat(kind, type.size);
  };
  std::vector<std::string> items;
  for (const AbiParameter& parameter : function.parameters)
    items.push_back(letters(parameter.type) + (parameter.is_spare ? "?" : ""));
  if (function.is_variadic) items.emplace_back("...");
  return concat(letters(function.returns), "(", join(items, " "), ")");
}

class Recovery : public Compiled {
 protected:
  void recover(const std::string& library) { found_ = recover_prototypes(library); }

  const Prototype& function(std::string_view name) const {
    const auto found = std::ranges::find(found_.functions, name, &Prototype::name);
    if (found == found_.functions.end()) throw std::runtime_error(concat("no ", name));
    return *found;
  }

  std::string names_of(std::string_view name) const {
    std::vector<std::string> names;
    for (const AbiParameter& parameter : function(name).parameters) names.push_back(parameter.name);
    return join(names, " ");
  }

  // Each `// name outline` in the source must hold.
  void expect_outlines(std::string_view source) const {
    for (std::size_t at = 0; (at = source.find("// ", at)) != std::string_view::npos;) {
      at += 3;
      const std::string_view line = source.substr(at, source.find('\n', at) - at);
      const std::string_view name = line.substr(0, line.find(' '));
      EXPECT_EQ(concat(name, " ", outline(function(name))), line);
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
  std::string source_ = read_text(source_path("tests/tools/prototypes/everyday.c"));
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

TEST_P(EverydayCode, KeepsTheAlignmentOfAStructOnTheStack) {
  SKIP_WITHOUT(GetParam());
  constexpr std::string_view kSource = R"(
    struct __attribute__((aligned(16))) Four { double x, y, z, w; };
    double f(long a, long b, long c, long d, long e, long g, long odd, struct Four v) {
      return v.x + v.w;
    })";
  recover(compile("a.c", kSource, {GetParam(), "-O1", "-g"}));
  const AbiParameter& last = function("f").parameters.back();
  EXPECT_EQ(last.location, "stack+16");
  EXPECT_EQ(last.type, (AbiType{AbiType::Class::kMemory, 32, 16}));
  EXPECT_EQ(function("f").confidence, Confidence::kHigh);
}

TEST_P(EverydayCode, TakesAStructFromTheSiblingThatReadsAllOfIt) {
  SKIP_WITHOUT(GetParam());
  constexpr std::string_view kSource = R"(
    typedef struct { long stream, device, units, shared, flags; } Context;
    // whole i8(p m40)
    long whole(long* p, Context c) { return *p * c.stream * c.device * c.units * c.shared * c.flags; }
    // first i8(p i8 m40)
    long first(long* p, long n, Context c) { return *p * n * c.stream; }
    // middle i8(p m40)
    long middle(long* p, Context c) { return *p * c.units; }
    // behind i8(i8 i8 i8 i8 i8 i8 i8 m40)
    long behind(long a, long b, long c, long d, long e, long f, long g, Context x) {
      return a * b * c * d * e * f * g * x.stream * x.device * x.units * x.shared * x.flags;
    })";
  for (const char* level : {"-O0", "-O1", "-O2"}) {
    SCOPED_TRACE(level);
    recover(compile("a.c", kSource, {GetParam(), level, "-s"}));
    std::string expected(kSource);
    // Unoptimised, clang takes the struct's address, and so its end cannot be seen.
    if (concat(GetParam(), level) == "clang-O0")
      expected.replace(expected.find("i8 m40"), 6, "i8 m264");
    expect_outlines(expected);
    for (const Prototype& found : found_.functions) EXPECT_LT(found.confidence, Confidence::kHigh);
  }
}

TEST_P(EverydayCode, DoesNotCutAStructToTheSizeOfASiblings) {
  SKIP_WITHOUT(GetParam());
  constexpr std::string_view kSource = R"(
    typedef struct { long a, b, c; } Three;
    typedef struct { int v[16]; } Array;
    int unseen(const void*);
    long total(Three t) { return t.a + t.b + t.c; }
    long first(Three t) { return t.a; }
    int pick(Array a, int i) { return a.v[i & 15]; }
    int hand_on(Array a) { return unseen(&a) + 1; })";
  recover(compile("a.c", kSource, {GetParam(), "-O2", "-s"}));
  for (const char* name : {"pick", "hand_on"}) {
    std::size_t size = 0;
    for (const AbiParameter& parameter : function(name).parameters)
      size += parameter.location.starts_with("stack") ? parameter.type.size : 0;
    EXPECT_GE(size, 64) << name;
  }
}

// Without debug information, each of these has the code of a function of another type.
TEST_P(EverydayCode, IsRightOrInDoubt) {
  SKIP_WITHOUT(GetParam());
  constexpr std::string_view kSource = R"(
    typedef struct { long a, b; } Longs;
    typedef struct { double a, b; } Doubles;
    typedef struct { long words[5]; } Big;
    typedef float Floats __attribute__((vector_size(16)));
    int count, rand(void);
    // same f8(f8)
    double same(double x) { ++count; return x; }
    // last i16(i8 i8 p)
    Longs last(long a, long b, char* c) { return (Longs){a * b, (long)c}; }
    // last_float f16(f8 f8)
    Doubles last_float(double x, double y) { return (Doubles){x * x, y}; }
    // stores f16(p f8)
    Doubles stores(volatile double* p, double x) {
      const Doubles both = {x * 3, x * 5};
      *p = both.b;
      return both;
    }
    // quad f16(f16 f16)
    __float128 quad(__float128 a, __float128 b) { return a * b; }
    // negate f16(f16)
    __float128 negate(__float128 a) { return -a; }
    // splat f16(f4)
    Floats splat(float x) { return (Floats){x, x, x, x}; }
    // hands_on i4(p f16)
    int hands_on(int (*to)(__float128), __float128 x) { rand(); return to(x) * 7; }
    // microsoft i8(i8 i8)
    __attribute__((ms_abi)) long microsoft(long a, long b) { return a * b; }
    // copies v(p m40)
    void copies(Big* to, Big from) { *to = from; }
    // start i8(i8 i8 i8 i8 i8 i8 m40)
    long start(long a, long b, long c, long d, long e, long f, Big x) {
      return a * b * c * d * e * f * x.words[0];
    })";
  for (const char* level : {"-O0", "-O1", "-O2", "-Os"}) {
    SCOPED_TRACE(level);
    recover(compile("a.c", kSource, {GetParam(), level, "-s"}));
    for (const Prototype& found : found_.functions) {
      if (found.confidence != Confidence::kHigh) continue;
      EXPECT_THAT(std::string(kSource),
                  testing::HasSubstr(concat("// ", found.name, " ", outline(found), "\n")));
    }
    EXPECT_EQ(outline(function("quad")), "f16(f16 f16)");
  }
}

TEST_P(EverydayCode, ShowsMicrosoftsConventionByWhatItSaves) {
  SKIP_WITHOUT(GetParam());
  constexpr std::string_view kSource = R"(
    extern "C" int rand();
    // _Z3mixldiil i8(i8 f8 i4 i4 i8)
    __attribute__((ms_abi)) long mix(long a, double x, int b, int c, long d) {
      return a * long(x) * (b * c * rand()) * d;
    })";
  for (const char* level : {"-O0", "-O2"}) {
    SCOPED_TRACE(level);
    recover(compile("a.cpp", kSource, {GetParam(), level, "-s"}));
    expect_outlines(kSource);
    EXPECT_THAT(function("_Z3mixldiil").return_locations, testing::ElementsAre("rax"));
    EXPECT_EQ(function("_Z3mixldiil").parameters[0].location, "rcx");
    EXPECT_THAT(to_header(found_), testing::HasSubstr("__attribute__((ms_abi))"));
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

TEST_F(Recovery, DoubtsAFunctionOfAnotherConvention) {
  recover(compile("a.s", R"(
    .globl in_rax, in_rdi
    .type in_rax, @function
    .type in_rdi, @function
    in_rax: imul %edi, %eax; ret
    in_rdi: mov %edi, %eax; imul %edi, %eax; ret
  )"));
  EXPECT_EQ(function("in_rax").confidence, Confidence::kLow);
  EXPECT_EQ(function("in_rdi").confidence, Confidence::kHigh);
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
