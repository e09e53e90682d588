// Changing what a kernel asks of the GPU. Each figure is written wherever the cubin has it.
#pragma once

#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::nvidia {

/// The records of .nv.info that give a function's registers, frame and stack.
class FunctionRecords {
 public:
  explicit FunctionRecords(EditableCubin& cubin);

  /// `id` is kRegisterCount, kFrameSize or kMinStackSize.
  std::uint32_t get(std::size_t kernel, InfoId id) const;
  void set(std::size_t kernel, InfoId id, std::uint32_t value);
  void add(std::uint32_t symbol, InfoId id, std::uint32_t value);
  /// A cubin with no functions may lack it.
  void add_section();

 private:
  std::uint32_t value_at(std::size_t offset) const;

  EditableCubin& cubin_;
  std::size_t section_;
  // By symbol and id, where the values are. The last counts.
  std::map<std::pair<std::uint32_t, std::uint8_t>, std::vector<std::size_t>> places_;
};

/// A kernel that had none gets a section and its symbol.
void set_shared_memory(EditableCubin& cubin, std::size_t kernel, std::uint64_t size);

/// The value of one of a kernel's own attributes that are not sized.
std::optional<std::uint16_t> small_attribute(const EditableCubin& cubin, std::size_t kernel,
                                             InfoId id);
/// Replaces the kernel's own records of that kind, or else adds one.
void set_attribute(EditableCubin& cubin, std::size_t kernel, const Attribute& wanted);
void set_small_attribute(EditableCubin& cubin, std::size_t kernel, Format format, InfoId id,
                         std::uint16_t value);

/// The size of a block, if the attribute is one that limits it.
std::optional<std::uint64_t> threads_in(const Attribute& attribute);

/// The most threads a block that the kernel says it is launched with; 0 if it does not say.
std::uint64_t declared_threads(const EditableCubin& cubin, std::size_t kernel);

unsigned barrier_count(const EditableCubin& cubin, std::size_t kernel);
void set_barrier_count(EditableCubin& cubin, std::size_t kernel, unsigned count);

}  // namespace unkern::nvidia
