#include "input/names.h"

#include <cxxabi.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "target/amdgpu/code_object/target_id.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::input {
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

// An image that does not say its processor is for whichever of AMD's is named.
bool may_be(std::string_view named, std::string_view arch) {
  return arch == amdgpu::kUnsaidProcessor && gcn::find_processor(named) != nullptr;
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

std::string_view base_arch(std::string_view arch) {
  if (arch.starts_with("sm_") && (arch.ends_with('a') || arch.ends_with('f'))) {
    arch.remove_suffix(1);
  }
  arch = arch.substr(0, arch.find_first_of(":+"));
  const gcn::Processor* processor = arch.starts_with("sm_") ? nullptr : gcn::find_processor(arch);
  return processor != nullptr ? processor->name : arch;
}

bool selects(std::string_view wanted, std::string_view arch) {
  if (wanted == arch || may_be(wanted, arch)) return true;
  const std::string_view base = base_arch(arch);
  const std::string_view name = wanted.substr(0, wanted.find(':'));
  const gcn::Processor* processor = gcn::find_processor(name);
  if ((processor != nullptr ? processor->name : name) != base) return false;
  wanted.remove_prefix(name.size());
  while (wanted.starts_with(':')) {
    const std::string_view feature = wanted.substr(0, wanted.find(':', 1));
    if (arch.find(feature) == std::string_view::npos) return false;
    wanted.remove_prefix(feature.size());
  }
  return wanted.empty();
}

// Only a fatbin records the `f` of a family, so a listing may have it where an extracted cubin does
// not. An AMD feature that either leaves open may have any setting.
bool is_for(std::string_view target, std::string_view arch) {
  if (target.starts_with("sm_"))
    return selects(target, arch) || (target.ends_with('f') && base_arch(target) == arch);
  if (may_be(target, arch) || may_be(arch, target)) return true;
  const auto differ = [&](std::string_view feature) {
    const std::size_t ours = target.find(feature);
    const std::size_t theirs = arch.find(feature);
    return ours != std::string_view::npos && theirs != std::string_view::npos &&
           target.substr(ours, feature.size() + 1) != arch.substr(theirs, feature.size() + 1);
  };
  return base_arch(target) == base_arch(arch) && !differ(":xnack") && !differ(":sramecc");
}

}  // namespace unkern::input
