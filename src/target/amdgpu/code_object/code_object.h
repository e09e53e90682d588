// A code object taken apart: its functions, and the symbols, descriptors, metadata and relocations
// that belong to each.
//
// Everything in it has an address. In a relocatable one, where sections have none yet, that is the
// section's index above the offset.
#pragma once

#include <map>

#include "target/amdgpu/code_object/metadata.h"
#include "target/amdgpu/code_object/relocation_types.h"

namespace unkern::amdgpu {

inline constexpr std::uint32_t kNop = 0xbf800000;      // s_nop 0, on every generation
inline constexpr std::uint32_t kCodeEnd = 0xbf9f0000;  // s_code_end

/// Holds the place of code that a listing is yet to give. Any byte that is no padding would do.
inline constexpr std::uint8_t kAbsentCode = 0xff;

struct Extent {
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t end() const { return offset + size; }
};

struct FunctionSymbol {
  std::string_view name;
  std::size_t section = 0;
  std::uint64_t address = 0;  // of its code, which in v2 follows a header
  Bytes code;
  gcn::Wave wave = gcn::Wave::k64;

  Bytes descriptor;  // empty unless it is a kernel
  std::size_t descriptor_section = 0;
  std::uint64_t descriptor_address = 0;
  KernelMetadata metadata;
  std::size_t metadata_note = 0;

  std::vector<std::uint32_t> inner_symbols;  // by address
  std::vector<Extent> data;                  // what symbols say is no code
  std::vector<elf::Relocation> relocations;  // by offset, from its code; only if not linked

  std::uint64_t end() const { return address + code.size(); }
  Counts counts() const;
};

/// What a legacy container says of its ELF file of code, which does not say it itself.
struct Outside {
  struct Kernel {
    std::string_view name;
    std::uint64_t header_size;
  };

  TargetId target;
  std::unordered_map<std::uint32_t, Kernel> kernels;  // by symbol
};

class CodeObject {
 public:
  /// Throws Error.
  explicit CodeObject(elf::Model model, std::optional<Outside> outside = {});
  CodeObject(CodeObject&&) = default;
  CodeObject& operator=(CodeObject&&) = default;

  bool is_linked() const { return elf.header.e_type != ET_REL; }
  elf::Spacing spacing() const {
    return is_linked() ? elf::Spacing::kPaged : elf::Spacing::kPacked;
  }
  const gcn::Processor& processor() const { return *target.processor; }

  std::uint64_t address_of(std::size_t section) const;
  std::uint64_t address_of(const elf::Model::Symbol& symbol) const;
  bool is_loaded(std::size_t section) const;
  /// By address, like the next.
  std::span<const std::size_t> loaded_sections() const { return loaded_; }
  /// Those that have a name and lie in a loaded section.
  std::span<const std::uint32_t> symbols_by_address() const { return by_address_; }
  /// The loaded section that holds an address or else ends there; 0 if there is none.
  std::size_t section_at(std::uint64_t address) const;
  /// Null if the address is in no function's code.
  const FunctionSymbol* function_at(std::uint64_t address) const;
  /// By offset, the stretches of a section of code that are in no function.
  std::vector<Extent> between_functions(std::size_t section) const;

  /// The first of that name.
  std::optional<std::uint32_t> find_symbol(std::string_view name) const;
  /// A named one that starts at the address or covers it.
  std::optional<std::uint32_t> symbol_at(std::uint64_t address) const;
  bool has_symbol_in(std::uint64_t start, std::uint64_t end) const;
  /// That of a symbol, a function that has none, or a section.
  std::optional<std::uint64_t> find_address(std::string_view name) const;
  /// The symbol that stands for a section in relocations.
  std::optional<std::uint32_t> section_symbol(std::size_t section) const;
  /// Whether an assembler would make a relocation name the symbol's section instead.
  bool goes_by_section(std::uint32_t index, std::uint32_t type) const;
  /// The first table of relocations for a section; 0 if it has none.
  std::size_t relocations_for(std::size_t section) const;
  void add_relocations_for(std::size_t section);

  /// What a function's descriptor must hold as its entry offset.
  std::uint64_t entry_offset(const FunctionSymbol& function) const;
  /// The addresses of all descriptors, also of those that no function goes by.
  std::vector<std::uint64_t> descriptors() const;

  static constexpr const elf::RelocationTypes& kRelocationTypes = kRelocations;

  elf::Model elf;  // in a file with no other, `symbols` are the dynamic ones
  TargetId target;
  std::vector<FunctionSymbol> functions;  // by address
  std::vector<Note> metadata_notes;
  bool has_unnamed_functions = false;
  std::size_t first_added_section = ~std::size_t{0};  // no old code refers to those from here on

 private:
  void index_symbols();
  void sort_symbols();
  void find_functions(std::size_t section, std::span<const std::uint32_t> symbols);
  void add_unclaimed(std::size_t section, Extent stretch, std::span<const std::uint32_t> symbols);
  void attach_descriptors();
  void attach_metadata();
  void attach_relocations();
  bool is_kernel(const elf::Model::Symbol& symbol) const;
  bool is_descriptor(const elf::Model::Symbol& symbol) const;

  std::unordered_map<std::uint32_t, Outside::Kernel> outside_kernels_;
  std::unordered_map<std::string_view, std::uint32_t> by_name_;
  std::vector<std::uint32_t> by_address_;
  std::vector<std::size_t> loaded_;
  std::map<std::size_t, std::size_t> relocation_tables_;
  std::map<std::size_t, std::uint32_t> section_symbols_;
  std::map<std::string_view, std::uint64_t> unnamed_;
  std::deque<Buffer> converted_metadata_;
};

/// How many bytes at the start of `bytes` repeat one of the words that code is padded with.
std::size_t padding_size(Bytes bytes);
/// What fills a section from one offset to another.
Buffer make_padding(std::uint64_t start, std::uint64_t end, std::uint32_t word);
void pad_code(Buffer& code, std::uint64_t alignment);
/// Pads a section of code by as much as any processor fetches ahead.
void end_code(Buffer& code, const gcn::Processor& processor);

std::vector<Kernel> describe_kernels(const CodeObject& object);

}  // namespace unkern::amdgpu
