#include "model/names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace unkern::model {
namespace {

/// `text` without the balanced brackets that end it, if any do.
std::string_view without_last_group(std::string_view text, char open, char close) {
  if (!text.ends_with(close)) return text;
  int depth = 0;
  for (std::size_t i = text.size(); i-- > 0;) {
    if (text[i] == close) ++depth;
    if (text[i] == open && --depth == 0) return text.substr(0, i);
  }
  return text;
}

}  // namespace

std::string demangle(std::string_view name) {
  std::string text(name);
  // The demangler also reads types, and would turn a kernel called "f" into "float".
  if (!name.starts_with("_Z")) return text;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), std::free);
  if (demangled) text = demangled.get();
  return text;
}

std::string_view without_signature(std::string_view demangled) {
  // Only templates show their return type, and a kernel's is void.
  constexpr std::string_view kVoid = "void ";
  if (demangled.starts_with(kVoid)) demangled.remove_prefix(kVoid.size());
  return without_last_group(demangled, '(', ')');
}

std::string_view without_template_arguments(std::string_view name) {
  return without_last_group(name, '<', '>');
}

std::string_view base_arch(std::string_view arch) {
  if (arch.starts_with("sm_") && (arch.ends_with('a') || arch.ends_with('f'))) {
    arch.remove_suffix(1);
  }
  return arch;
}

}  // namespace unkern::model
