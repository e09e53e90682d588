// A descriptor as the directives of an `.amdhsa_kernel` block, with llvm-mc's rules; and an
// amd_kernel_code_t as the keys of its block.
#pragma once

#include "target/amdgpu/code_object/descriptor.h"

namespace unkern::amdgpu {

inline constexpr std::string_view kDirectivePrefix = ".amdhsa_";

struct Directive {
  std::string_view name;  // after the prefix
  BitField bits;          // none for those that go into the counts of registers
  bool (*applies)(const gcn::Processor&);
  std::uint32_t preset = 0;
  bool is_always_shown = false;
};

std::span<const Directive> directives();

/// The register counts that metadata gives, which are finer than a descriptor's.
struct Counts {
  unsigned vgprs = 0;
  unsigned sgprs = 0;  // with the extra ones
};

/// What one block says.
class Settings {
 public:
  /// Nothing yet. `target` must outlive it.
  explicit Settings(const TargetId& target) : target_(&target) {}

  /// A block that llvm-mc accepts, and that gives as much of the descriptor as any does.
  Settings(const TargetId& target, Bytes descriptor, Counts counts);

  /// By the index of a directive. None if the block leaves it out.
  std::optional<std::uint32_t>& operator[](std::size_t index) { return values_[index]; }

  /// Why llvm-mc would refuse it. Empty if it would not.
  std::string problem() const;
  /// The descriptor, with no entry offset.
  Buffer build() const;
  Counts counts() const;

 private:
  std::uint32_t get(std::size_t index) const;
  gcn::Wave wave() const;
  unsigned vgpr_granule() const;
  unsigned implied_user_sgprs() const;
  unsigned sgpr_blocks() const;
  bool sgprs_fit() const;
  bool preload_fits() const;
  bool shared_vgprs_fit() const;
  void choose_sgprs(Bytes descriptor, unsigned count);

  const TargetId* target_;
  std::array<std::optional<std::uint32_t>, 64> values_;
};

struct OldKey {
  std::string_view name;
  BitField bits;
  std::int64_t preset = 0;
};

std::span<const OldKey> old_keys();

/// What a block with no keys gives.
Buffer preset_old_header(const gcn::Processor& processor);

}  // namespace unkern::amdgpu
