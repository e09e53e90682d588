#include "target/arch_names.h"

#include <algorithm>
#include <cstdint>

#include "target/amdgpu/code_object/target_id.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::target {
namespace {

// An image that does not say its processor is for whichever of AMD's is named.
bool may_be(std::string_view named, std::string_view arch) {
  return arch == amdgpu::kUnsaidProcessor && gcn::find_processor(named) != nullptr;
}

}  // namespace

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

std::string usual_name(std::string_view arch) {
  std::string name(arch);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (const gcn::Processor* processor = gcn::find_processor(name))
    name.replace(0, name.find(':'), processor->name);
  return name;
}

bool is_unsaid(std::string_view arch) { return arch == amdgpu::kUnsaidProcessor; }

}  // namespace unkern::target
