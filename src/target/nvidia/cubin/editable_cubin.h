// A cubin's ELF model, with the sections and symbols that belong to each kernel sorted out.
#pragma once

#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/cubin.h"
#include "target/nvidia/cubin/relocation_types.h"

namespace unkern::nvidia {

/// Why the instruction at some offset must stay there.
struct FixedPlace {
  std::uint64_t offset;
  std::string reason;
};

/// Indices of sections, 0 for those that the kernel lacks.
struct KernelSections {
  std::size_t text = 0;
  std::size_t info = 0;
  std::size_t shared = 0;
  std::size_t parameter_bank = 0;
  std::size_t own_bank = 0;     // bank 2: jump tables, and constants that the compiler set aside
  std::size_t linked_bank = 0;  // in its place, where device functions have constants in it too
  std::size_t rel = 0;
  std::size_t rela = 0;

  std::size_t symbol = 0;
  std::vector<std::size_t> other_symbols;  // in its code
  std::vector<FixedPlace> fixed_places;    // for what the rest of the cubin says about its code
};

/// The bank that a kernel can have to itself, besides its parameters.
inline constexpr unsigned kOwnBank = 2;

class EditableCubin {
 public:
  /// `sm` is 90 for sm_90a. Throws Error.
  EditableCubin(elf::Model model, unsigned architecture);

  /// The kernel whose code is in that section.
  std::optional<std::size_t> kernel_in(std::size_t section) const;
  std::string_view name_of(std::size_t kernel) const;
  const sass::Generation& generation() const { return sass::generation_of(sm); }
  Bytes code_of(std::size_t kernel) const {
    return elf.sections[kernels[kernel].text].content.bytes();
  }
  /// As its section's header has it, which a skeleton does without the code.
  CodeExtent extent_of(std::size_t kernel) const {
    return {elf.sections[kernels[kernel].text].header.sh_size, generation().layout.word_size};
  }
  bool is_entry(std::size_t kernel) const;
  /// Goes through the kernel's own attributes.
  void for_each_attribute_of(std::size_t kernel,
                             const std::function<void(const Attribute&)>& visit) const {
    const elf::Model::Section& info = elf.sections[kernels[kernel].info];
    for_each_attribute(info.content.bytes(), info.name, visit);
  }
  /// By offset.
  std::vector<InnerFunction> functions_of(std::size_t kernel) const;

  /// What a `__device__` or `__constant__` variable starts with; empty for any other symbol.
  Bytes initial_value(std::uint32_t symbol) const;

  /// The first of that name.
  std::optional<std::uint32_t> find_symbol(std::string_view name) const;
  std::uint32_t add_symbol(std::string_view name, std::uint8_t info, std::size_t section);
  /// Adds one if the section has none.
  std::uint32_t section_symbol(std::size_t section);

  /// Takes note of a section of code.
  void add_kernel(std::size_t section);
  /// The one of that name that belongs to no kernel. If there is none, it is added.
  std::size_t module_section(std::string_view name, const Elf64_Shdr& header);

  /// Adds a section that belongs to the kernel, named `prefix` and what follows ".text.".
  std::size_t add_section(std::size_t kernel, std::string_view prefix, Elf64_Shdr header,
                          std::size_t neighbour);

  /// The section of a constant bank that the module has for all its kernels; 0 if there is none.
  std::size_t bank(unsigned number) const { return number < banks_.size() ? banks_[number] : 0; }
  /// An empty one, unless it has that bank.
  void add_bank(unsigned number);
  bool has_bank(unsigned number) const { return bank(number) != 0; }

  /// A linker gives each entry point a bank 2 with the constants of all the functions that it may
  /// call. These are the sections of that kind which may hold the kernel's.
  std::vector<std::size_t> linked_banks_of(std::size_t kernel) const;
  /// The entry points that may call a device function.
  std::vector<std::size_t> entries_that_reach(std::size_t kernel) const;

  /// What the kernel's attributes list for each indirect branch, by its offset.
  std::map<std::uint64_t, std::vector<std::uint32_t>> branch_targets(std::size_t kernel) const;

  static constexpr const elf::RelocationTypes& kRelocationTypes = kRelocations;

  elf::Model elf;
  unsigned sm;
  std::vector<KernelSections> kernels;  // in the order of Cubin::kernels

 private:
  void sort_section(std::size_t index);
  void sort_relocations(std::size_t index);
  void sort_module_attributes(const elf::Model::Section& section);

  std::vector<std::size_t> numbers_;  // for each section, its kernel's index plus one
  std::unordered_map<std::string_view, std::uint32_t> symbols_;
  std::unordered_map<std::string_view, std::size_t> module_sections_;
  std::array<std::size_t, 32> banks_{};
  bool has_linked_functions_ = false;
};

bool is_debug_section(std::string_view name);

/// By the bank's number; 0 for one that the module lacks.
using BankDigests = std::array<std::uint64_t, 32>;

/// Sums up what code can assume of each of the module's constant banks: the bytes, where each
/// variable lies, and whose addresses the driver fills in. Listings record these digests.
BankDigests digest_banks(const EditableCubin& cubin);

}  // namespace unkern::nvidia
