// A kernel's descriptor and its metadata say much the same, and are changed together.
#pragma once

#include "target/amdgpu/code_object/code_object.h"

namespace unkern::amdgpu {

class Launch {
 public:
  /// `metadata` is a kernel's entry from v3 on, or empty. `target` must outlive it.
  Launch(const TargetId& target, Buffer descriptor, Buffer metadata)
      : target_(&target), descriptor_(std::move(descriptor)), metadata_(std::move(metadata)) {}

  Bytes descriptor() const { return descriptor_; }
  Bytes metadata() const { return metadata_; }

  /// If the descriptor has no kernarg size, takes it from the metadata.
  void size_arguments();

  /// Gives the metadata every key that the runtime needs, where it lacks one.
  void complete(std::string_view name, Counts stated);

  /// Puts into the metadata what the descriptor says and `old` did not.
  void follow_descriptor(Bytes old, Counts stated);

  /// If the descriptor asks for scratch and `old` did not, enables it, where that takes no register
  /// and no code. Returns whether it has.
  bool enable_scratch(Bytes old);

  /// Makes room for these registers. Returns what has risen, as "VGPRs from 8 to 12" and the like,
  /// or nothing. Throws Error if the processor has not so many. Unless `needs` are `all` that
  /// the kernel has, room that may be meant for other code is kept.
  std::string raise(const gcn::RegisterCounts& needs, bool all);

 private:
  std::optional<std::uint64_t> get(std::string_view key) const;
  void set(std::string_view key, const Buffer& value);
  std::vector<std::pair<std::string_view, Buffer>> shared_values(Bytes descriptor,
                                                                 Counts stated) const;
  void raise_count(std::string_view noun, unsigned needed, BitField blocks, unsigned granule,
                   std::string_view key, BitField old_count);

  const TargetId* target_;
  Buffer descriptor_;
  Buffer metadata_;
  std::vector<std::string> risen_;
};

/// The text of v2 metadata, with a kernel's register counts as its amd_kernel_code_t has them.
std::string with_counts(std::string_view text, std::string_view kernel, Bytes header);

}  // namespace unkern::amdgpu
