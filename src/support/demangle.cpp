#include "support/demangle.h"

#include <cxxabi.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace unkern {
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

// With -rdc, a static kernel's name has "__nv_static_N_", N characters for its file, and "_" first.
std::string_view without_file_prefix(std::string_view name) {
  constexpr std::string_view kStatic = "__nv_static_";
  if (!name.starts_with(kStatic)) return name;
  std::uint16_t size = 0;
  const char* end =
      std::from_chars(name.data() + kStatic.size(), name.data() + name.size(), size).ptr;
  return name.substr(std::min<std::size_t>(end - name.data() + size + 2, name.size()));
}

}  // namespace

std::string demangle(std::string_view name) {
  const std::string mangled(without_file_prefix(name));
  // The demangler also reads types, and would turn a kernel called "f" into "float".
  if (!mangled.starts_with("_Z")) return std::string(name);
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  return std::string(demangled ? demangled.get() : name);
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

}  // namespace unkern
