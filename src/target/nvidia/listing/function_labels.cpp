#include "target/nvidia/listing/function_labels.h"

#include <set>

#include "support/demangle.h"
#include "support/text.h"

namespace unkern::nvidia {
namespace {

/// A name that is empty, or would read as a number, a register, a directive or a made-up label.
bool needs_prefix(std::string_view name) {
  return name.empty() || name.front() == '.' || (name.front() >= '0' && name.front() <= '9') ||
         (name.size() <= 5 &&
          std::string_view("RPUBSrpubs").find(name.front()) != std::string_view::npos);
}

/// The compiler calls an inner function "$kernel$callee".
std::string describe(std::string_view name) {
  const std::string_view callee = name.substr(name.rfind('$') + 1);
  const std::string demangled = demangle(callee);
  return demangled == callee ? "" : printable(demangled);
}

}  // namespace

std::vector<sass::Symbol> label_functions(std::span<const InnerFunction> functions,
                                          CodeExtent code) {
  std::vector<sass::Symbol> symbols;
  std::set<std::string> taken;
  for (const InnerFunction& function : functions) {
    if (function.offset >= code.size || function.offset % code.word_size != 0) {
      continue;  // there is no line to put it on
    }
    const std::string stem = concat(needs_prefix(function.name) ? "$function" : "", function.name);
    std::string label = stem;
    for (std::size_t n = taken.size() + 1; !taken.insert(label).second; ++n) {
      label = concat(stem, ".", n);
    }
    symbols.push_back({function.offset, quote_name(label), describe(function.name)});
  }
  return symbols;
}

}  // namespace unkern::nvidia
