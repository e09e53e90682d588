#include "random_library.h"

#include <random>
#include <vector>

#include "base/text.h"

namespace unkern::test {
namespace {

using base::concat;
using base::put;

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
extern u64 sink;
extern int cells[64];
)";

struct CType {
  std::string name;
  std::vector<std::string> fields = {""};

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

// Statements that fold a variable into `h`.
std::string absorb(const CType& type, std::string_view variable) {
  std::string text;
  for (const std::string& field : type.fields)
    put(text, "h = h * 1021 + (long)", type.is_pointer() ? "*" : "", variable, field, "; ");
  return text;
}

// Statements that make a variable of `h`, with a value that needs all the bytes of its type.
std::string define(const CType& type, std::string_view variable) {
  std::string text = concat(type.name, " ", variable, " = {0}; ");
  for (const std::string& field : type.fields) {
    put(text, "h = h * 6364136223846793005 + 1; ", variable, field, " = ",
        type.is_pointer()      ? "cells + (h >> 58); "
        : type.name == "_Bool" ? "h >> 63; "
                               : "(long)h >> 14; ");
  }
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
    kShapes
  };

  RandomFunction(std::mt19937& random, unsigned number)
      : random_(random), name_(concat("f", number)), shape_(static_cast<Shape>(number % kShapes)) {
    // Structs and long doubles can pass through to an unseen callee without leaving a trace.
    const bool is_visible = shape_ != kThroughPointer;
    result_ = random() % 6 == 0 ? CType{"void", {}} : pick(is_visible ? 3 : 0);
    for (unsigned count = random() % (random() % 3 == 0 ? 24 : 8); count > 0; --count)
      parameters_.push_back(pick(is_visible ? 2 : 0));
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

  // Statements for `main`.
  std::string check() const {
    std::string text = concat("{ ", head(name_), "; ", head("stand_in_" + name_), ";\n");
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      text += define(parameters_[i], concat("a", i));
    for (const std::string_view prefix : {"", "stand_in_"}) {
      put(text, "\n{ sink = 0; ", keep(call(concat(prefix, name_))), "u64 h = sink; ",
          absorb(result_, "r"), "seen[", prefix.empty() ? 0 : 1, "] = h; }");
    }
    return concat(text, "\nif (seen[0] != seen[1]) puts(\"", head(name_), "\"); }\n");
  }

 private:
  const CType& pick(unsigned tenths_of_others) {
    const auto& types = random_() % 10 < tenths_of_others ? kOthers : kScalars;
    return types[random_() % types.size()];
  }

  std::string list(bool with_types) const {
    std::vector<std::string> items;
    for (const CType& type : parameters_)
      items.push_back(concat(with_types ? type.name + " " : "", "a", items.size()));
    return items.empty() && with_types ? "void" : base::join(items, ", ");
  }
  std::string head(const std::string& name) const {
    return concat(result_.name, " ", name, "(", list(true), ")");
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
      const std::string use = absorb(parameters_[i], concat("a", i));
      if (shape_ == kSwitch) {
        put(text, "case ", i, ": ", use, "break; ");
      } else if (shape_ != kWithUnused || random_() % 2 == 0) {
        text += use;
      }
    }
    if (shape_ == kSwitch || shape_ == kLoop) text += "} ";
    return concat(text, "sink = h; ", is_void() ? "" : define(result_, "r"), finish("r"));
  }

  std::mt19937& random_;
  std::string name_;
  Shape shape_;
  CType result_;
  std::vector<CType> parameters_;
};

}  // namespace

RandomLibrary random_library(unsigned seed, unsigned functions) {
  std::mt19937 random(seed);
  RandomLibrary made{
      concat(kPrelude, "u64 sink; int cells[64]; void tick(void) { ++sink; }\n"),
      concat(kPrelude, "int puts(const char*);\nint main(void) { u64 h = 1, seen[2];\n",
             "for (int i = 0; i < 64; ++i) cells[i] = i * i;\n")};
  for (unsigned i = 0; i < functions; ++i) {
    RandomFunction function(random, i);
    made.source += function.definition();
    made.program += function.check();
  }
  made.program += "}\n";
  return made;
}

}  // namespace unkern::test
