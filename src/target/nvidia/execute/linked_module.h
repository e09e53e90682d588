// A cubin as a driver leaves it after loading: its variables placed, and their addresses filled in.

#pragma once

#include <unkern/binary.h>

#include "target/nvidia/cubin/editable_cubin.h"
#include "target/nvidia/execute/global_memory.h"

namespace unkern::execute {

class LinkedModule {
 public:
  /// Throws Error. The memory must outlive it.
  LinkedModule(Module of, GlobalMemory& memory);
  LinkedModule(const LinkedModule&) = delete;
  ~LinkedModule();

  const Module module;
  const nvidia::EditableCubin& cubin;

  /// Empty if the section is not in memory.
  Region section(std::size_t index) const;
  std::optional<Region> variable(std::string_view name) const;
  /// Empty for a symbol that has no address here.
  std::optional<u64> address_of(std::uint32_t symbol) const;

  /// A function's number is its kernel's index, or for one of the driver's, such as `vprintf`,
  /// the count of kernels plus its symbol.
  std::optional<std::size_t> function_of(std::uint32_t symbol) const;
  /// Those whose addresses are in data.
  const std::vector<std::size_t>& functions_in_data() const { return functions_in_data_; }

 private:
  void place(std::size_t index);
  void relocate(const elf::Model::Section& relocations);
  void release();

  GlobalMemory& memory_;
  std::map<std::size_t, Region> sections_;
  std::vector<std::size_t> functions_in_data_;
};

}  // namespace unkern::execute
