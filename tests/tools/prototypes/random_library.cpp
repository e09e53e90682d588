#include "random_library.h"

#include <random>
#include <vector>

#include "support/text.h"

namespace unkern::test {
namespace {

constexpr std::string_view kPrelude = R"(
typedef unsigned long u64;
typedef struct { int a, b; } ii;
typedef struct { long a, b; } ll;
typedef struct { float a, b; } ff;
typedef struct { double a, b; } dd;
typedef struct { long a; double b; } ld;
typedef struct { float a, b, c; } fff;
typedef struct { long a, b, c; } lll;
typedef struct { int a; double b; long c[9]; } big;
typedef struct { double a; int b; } di;
typedef struct { int a, b, c; } iii;
typedef struct { char a[3]; } c3;
typedef struct { long double a; } x;
typedef struct { long double a; int b; } xi;
typedef union { long a; double b; } either;
typedef float v2f __attribute__((vector_size(8)));
typedef float v4f __attribute__((vector_size(16)));
typedef double v2d __attribute__((vector_size(16)));
typedef long v2l __attribute__((vector_size(16)));
typedef struct { v4f a; } wrapped;
typedef struct { __float128 a; } q;
typedef struct __attribute__((packed)) { char a; int b; } packed5;
typedef struct __attribute__((packed)) { short a; double b; int c; } packed14;
typedef struct __attribute__((packed)) { long double a; long b; } packed24;
typedef struct __attribute__((aligned(16))) { long a; } l16;
typedef struct __attribute__((aligned(16))) { long a, b; } ll16;
typedef struct __attribute__((aligned(16))) { double a, b, c, d; } dddd16;
typedef struct __attribute__((aligned(32))) { long a, b, c; } lll32;
typedef struct { int a; _Alignas(64) int b; } member64;
typedef long long16 __attribute__((aligned(16)));
typedef struct { long16 a; long b, c; } member16;
typedef lll named16 __attribute__((aligned(16)));
extern u64 (*volatile unseen)(const void*, u64);
extern u64 sink;
extern int cells[64];
)";

struct CType {
  std::string name;
  std::vector<std::string> fields = {""};  // what follows a variable, or with a space precedes it

  bool is_pointer() const { return name.ends_with('*'); }
};

const std::vector<CType> kScalars = {{"int"},   {"unsigned"}, {"long"},  {"u64"},
                                     {"int*"},  {"int*"},     {"short"}, {"unsigned char"},
                                     {"float"}, {"double"},   {"_Bool"}, {"signed char"}};
const std::vector<CType> kOthers = {{"ii", {".a", ".b"}},
                                    {"ll", {".a", ".b"}},
                                    {"ff", {".a", ".b"}},
                                    {"dd", {".a", ".b"}},
                                    {"ld", {".a", ".b"}},
                                    {"fff", {".a", ".b", ".c"}},
                                    {"lll", {".a", ".b", ".c"}},
                                    {"big", {".a", ".b", ".c[0]", ".c[8]"}},
                                    {"long double"}};

const std::vector<CType> kRare = {{"__int128"},
                                  {"__float128"},
                                  {"_Complex float", {"__real__ ", "__imag__ "}},
                                  {"_Complex double", {"__real__ ", "__imag__ "}},
                                  {"_Complex long double", {"__real__ ", "__imag__ "}},
                                  {"di", {".a", ".b"}},
                                  {"iii", {".a", ".b", ".c"}},
                                  {"c3", {".a[0]", ".a[2]"}},
                                  {"x", {".a"}},
                                  {"xi", {".a", ".b"}},
                                  {"either", {".a"}},
                                  {"v2f", {"[0]", "[1]"}},
                                  {"v4f", {"[0]", "[1]", "[2]", "[3]"}},
                                  {"v2d", {"[0]", "[1]"}},
                                  {"v2l", {"[0]", "[1]"}},
                                  {"wrapped", {".a[0]", ".a[3]"}},
                                  {"q", {".a"}},
                                  {"packed5", {".a", ".b"}},
                                  {"packed14", {".a", ".b", ".c"}},
                                  {"packed24", {".a", ".b"}},
                                  {"l16", {".a"}},
                                  {"ll16", {".a", ".b"}},
                                  {"dddd16", {".a", ".b", ".d"}},
                                  {"lll32", {".a", ".c"}},
                                  {"member64", {".a", ".b"}},
                                  {"member16", {".a", ".c"}},
                                  {"named16", {".a", ".c"}}};

std::string field_of(std::string_view variable, std::string_view field) {
  return field.ends_with(' ') ? concat(field, variable) : concat(variable, field);
}

// Statements that fold a variable into `h`.
std::string absorb(const CType& type, std::string_view variable) {
  std::string text;
  for (const std::string& field : type.fields)
    put(text, "h = h * 1021 + (long)", type.is_pointer() ? "*" : "", field_of(variable, field),
        "; ");
  if (type.name == "__int128") put(text, "h += ", variable, " >> 64; ");
  return text;
}

// Statements that make a variable of `h`, with a value that needs all the bytes of its type.
std::string define(const CType& type, std::string_view variable) {
  std::string text = concat(type.name, " ", variable, " = {0}; ");
  for (const std::string& field : type.fields) {
    put(text, "h = h * 6364136223846793005 + 1; ", field_of(variable, field), " = ",
        type.is_pointer()      ? "cells + (h >> 58); "
        : type.name == "_Bool" ? "h >> 63; "
                               : "(long)h >> 14; ");
  }
  if (type.name == "__int128") put(text, variable, " *= h; ");
  return text;
}

class RandomFunction {
 public:
  enum Shape {
    kPlain,
    kAfterCall,
    kSwitch,
    kLoop,
    kWithUnused,
    kToLocal,
    kToExport,
    kAroundCall,
    kThroughPointer,
    // The code of these does not always show their prototypes.
    kReturnsArgument,
    kReturnsHalf,
    kStoresResult,
    kReadsPart,
    kHandsOnAddress,
    kShapes
  };

  RandomFunction(std::mt19937& random, unsigned number, Variety variety)
      : random_(random),
        variety_(variety),
        name_(concat("f", number)),
        shape_(static_cast<Shape>(number %
                                  (variety == Variety::kCommon ? kReturnsArgument : kShapes))),
        is_microsoft_(variety == Variety::kWithMicrosoft && random() % 2 == 0) {
    // Structs and long doubles can pass through to an unseen callee without leaving a trace.
    const bool is_visible = shape_ != kThroughPointer || variety != Variety::kCommon;
    result_ = random() % 6 == 0 ? CType{"void", {}} : pick(is_visible ? 3 : 0);
    for (unsigned count = random() % (random() % 3 == 0 ? 24 : 8); count > 0; --count)
      parameters_.push_back(pick(is_visible ? 2 : 0));
    if (shape_ == kReturnsArgument && !parameters_.empty())
      result_ = parameters_[returned_ = random() % parameters_.size()];
    if (shape_ == kReturnsHalf) {
      result_ = kOthers[std::array{1, 3, 4}[random() % 3]];
      returned_ = random() % std::min<std::size_t>(parameters_.size() + 1, 4);
      parameters_.insert(parameters_.begin() + returned_,
                         {result_.name == "ll" ? "long" : "double"});
    }
  }

  std::string definition() {
    const std::string inner = name_ + "_inner";
    const std::string hidden = "static __attribute__((noinline)) " + function(inner, work());
    switch (shape_) {
      case kToLocal:
        return hidden + function(name_, finish(call(inner)));
      case kToExport:
        return function(inner, work()) + function(name_, finish(call(inner)));
      case kAroundCall:
        return hidden + function(name_, concat(keep(call(inner)), "tick(); ", finish("r")));
      case kThroughPointer:
        return concat(hidden, "static __typeof__(", inner, ")* volatile ", name_, "_to = ", inner,
                      ";\n", function(name_, "tick(); " + finish(call(name_ + "_to"))));
      default:
        return function(name_, work());
    }
  }

  // A function that returns whether the stand-in acts otherwise.
  std::string check() const {
    std::string text = concat(head(name_), "; ", head("stand_in_" + name_), ";\nstatic int check_",
                              name_, "(void) { u64 h = ", name_.substr(1), ", seen[2];\n");
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      text += define(parameters_[i], concat("a", i));
    for (const std::string_view prefix : {"", "stand_in_"}) {
      put(text, "\n{ sink = 0; ", keep(call(concat(prefix, name_))), "u64 h = sink; ",
          absorb(result_, "r"), "seen[", prefix.empty() ? 0 : 1, "] = h; }");
    }
    return text + "\nreturn seen[0] != seen[1]; }\n";
  }

  std::string title() const { return concat(name_, ": ", head(name_)); }
  const std::string& name() const { return name_; }
  bool is_microsoft() const { return is_microsoft_; }

 private:
  const CType& pick(unsigned tenths_of_others) {
    const bool is_rare = variety_ != Variety::kCommon && random_() % 4 == 0;
    const auto& types = is_rare ? kRare : random_() % 10 < tenths_of_others ? kOthers : kScalars;
    return types[random_() % types.size()];
  }

  std::string list(bool with_types) const {
    std::vector<std::string> items;
    for (const CType& type : parameters_)
      items.push_back(concat(with_types ? type.name + " " : "", "a", items.size()));
    return items.empty() && with_types ? "void" : join(items, ", ");
  }
  std::string head(const std::string& name) const {
    return concat(is_microsoft_ ? "__attribute__((ms_abi)) " : "", result_.name, " ", name, "(",
                  list(true), ")");
  }
  std::string function(const std::string& name, const std::string& body) const {
    return concat(head(name), " { ", body, "}\n");
  }
  std::string call(const std::string& name) const { return concat(name, "(", list(false), ")"); }
  bool is_void() const { return result_.fields.empty(); }
  std::string keep(const std::string& value) const {
    return concat(is_void() ? "" : result_.name + " r = ", value, "; ");
  }
  std::string finish(const std::string& value) const {
    return is_void() && value == "r" ? "" : concat(is_void() ? "" : "return ", value, "; ");
  }

  std::string work() {
    std::string text = shape_ == kAfterCall ? "tick(); u64 h = sink; " : "u64 h = sink; ";
    if (shape_ == kSwitch) text += "for (int i = 0; i < 24 + sink; ++i) switch (i + sink) { ";
    if (shape_ == kLoop) text += "for (int i = 0; i < 3 + sink; ++i) { ";
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const std::string variable = concat("a", i);
      CType type = parameters_[i];
      if (shape_ == kReadsPart) type.fields = {type.fields[random_() % type.fields.size()]};
      const std::string use = absorb(type, variable);
      const bool may_skip = shape_ == kWithUnused || i == returned_;
      if (shape_ == kSwitch) {
        put(text, "case ", i, ": ", use, "break; ");
      } else if (shape_ == kHandsOnAddress && type.fields.back().starts_with('.') &&
                 type.name != "wrapped") {
        const std::string last = variable + type.fields.back();
        put(text, "h += unseen(&", variable, ", (char*)&", last, " - (char*)&", variable, "); ");
      } else if (!may_skip || random_() % 2 == 0) {
        text += use;
      }
    }
    if (shape_ == kSwitch || shape_ == kLoop) text += "} ";
    text += "sink = h; ";
    if (shape_ == kReturnsArgument && returned_ != kNone)
      return text + finish(concat("a", returned_));
    if (!is_void()) text += define(result_, "r");
    if (shape_ == kReturnsHalf) put(text, "r.b = a", returned_, "; ");
    if (shape_ == kStoresResult && !is_void())
      put(text, "static ", result_.name, " volatile kept; kept = r; ");
    return text + finish("r");
  }

  static constexpr std::size_t kNone = -1;

  std::mt19937& random_;
  Variety variety_;
  std::string name_;
  Shape shape_;
  bool is_microsoft_;
  CType result_;
  std::vector<CType> parameters_;
  std::size_t returned_ = kNone;  // the parameter
};

// A wrong prototype may well crash the call, so each has a process of its own.
constexpr std::string_view kMain = R"(
int fork(void), wait(int*), dprintf(int, const char*, ...);
void _exit(int);
static void in_child(int (*check)(void), const char* title) {
  int status;
  if (fork() == 0) _exit(check());
  if (wait(&status) < 0 || status != 0) dprintf(1, "%s\n", title);
}
static u64 byte_at(const void* start, u64 offset) { return ((const char*)start)[offset]; }
int main(void) {
  unseen = byte_at;
  for (int i = 0; i < 64; ++i) cells[i] = i * i;
)";

}  // namespace

RandomLibrary random_library(unsigned seed, unsigned functions, Variety variety) {
  std::mt19937 random(seed);
  RandomLibrary made{concat(kPrelude, "u64 sink; int cells[64]; __typeof__(unseen) unseen;\n",
                            "void tick(void) { ++sink; }\n"),
                     std::string(kPrelude)};
  std::string main(kMain);
  for (unsigned i = 0; i < functions; ++i) {
    RandomFunction function(random, i, variety);
    made.source += function.definition();
    made.program += function.check();
    put(main, "in_child(check_", function.name(), ", \"", function.title(), "\");\n");
    if (function.is_microsoft()) made.microsoft.insert(function.name());
  }
  put(made.program, main, "}\n");
  return made;
}

}  // namespace unkern::test
