// Which GPU a code object is for: a processor, and the settings of its two features.
#pragma once

#include "object/elf/model.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::amdgpu {

inline constexpr std::uint8_t kHsaAbi = 64;

/// Stands for the processor where a file does not say it.
inline constexpr std::string_view kUnsaidProcessor = "amdgcn";

struct TargetId {
  /// As e_flags has them from code object v4.
  enum class Feature : std::uint8_t { kUnsupported, kAny, kOff, kOn };

  const gcn::Processor* processor = nullptr;  // null if it is not known
  std::string processor_name;
  Feature xnack = Feature::kUnsupported;
  Feature sramecc = Feature::kUnsupported;

  /// "gfx90a:sramecc+:xnack-"
  std::string name() const;
  std::uint32_t flags() const;
  bool may_replay() const { return xnack == Feature::kAny || xnack == Feature::kOn; }
};

/// None if the processor is unknown, or lacks such a feature.
std::optional<TargetId> parse_target(std::string_view name);

/// From 2 to 6. The other ABIs have no versions, and are laid out like 3.
unsigned version_of(const Elf64_Ehdr& header);

/// Throws Error.
TargetId read_target(const elf::Model& elf);

}  // namespace unkern::amdgpu
