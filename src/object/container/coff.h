// Views of Windows files: COFF objects, and the executables and DLLs (PE32 and PE32+) that are
// linked from them. They share the section table and the symbol table.
#pragma once

#include <optional>

#include "support/rope.h"

namespace unkern::container::coff {

enum Machine : std::uint16_t { kI386 = 0x14c, kAmd64 = 0x8664, kArm64 = 0xaa64 };

struct SectionHeader {
  enum Flag : std::uint32_t {
    kManyRelocations = 0x1000000,  // the first one holds their count
    kDiscardable = 0x2000000,
    kExecutable = 0x20000000,
  };

  char name[8];
  std::uint32_t loaded_size;
  std::uint32_t address;  // like all in a linked file's headers, it counts from the file's base
  std::uint32_t size;
  std::uint32_t offset;
  std::uint32_t relocations_offset;
  std::uint32_t lines_offset;
  std::uint16_t relocation_count;
  std::uint16_t line_count;
  std::uint32_t flags;
};
static_assert(sizeof(SectionHeader) == 40);

struct Section {
  std::string_view name;
  SectionHeader header;
  Bytes data;  // without the padding that is not loaded
};

struct Symbol {
  std::uint64_t offset;  // of its record
  std::uint32_t value;
  std::size_t section;  // an index into the sections; beyond them if it is in none
  std::uint8_t extra_records;
  bool defines_section;  // the next record is a SectionDefinition
};

struct SectionDefinition {
  std::uint32_t size;
  std::uint16_t relocation_count;
  std::uint16_t line_count;
  std::uint32_t checksum;
};

struct Relocation {
  std::uint32_t offset;
  std::uint32_t symbol;
  std::uint16_t type;
};

/// The "optional header" of a linked file, as far as PE32 and PE32+ agree on it.
struct LoaderHeader {
  static constexpr std::uint16_t kNeedsSignature = 0x80;

  std::uint16_t magic;
  std::uint16_t linker_version;
  std::uint32_t code_size;
  std::uint32_t data_size;
  std::uint32_t zeroed_size;
  std::uint32_t entry_point;
  std::uint32_t code_address;
  std::uint64_t base;  // in PE32, its upper half alone
  std::uint32_t section_alignment;
  std::uint32_t file_alignment;
  std::uint32_t versions[4];
  std::uint32_t loaded_size;
  std::uint32_t headers_size;
  std::uint32_t checksum;
  std::uint16_t subsystem;
  std::uint16_t flags;
};
static_assert(sizeof(LoaderHeader) == 72);

struct Directory {
  enum Index { kExports = 0, kSignature = 4, kBaseRelocations = 5 };
  std::uint32_t address;  // the signature's is an offset in the file
  std::uint32_t size;
};

/// What only a linked file has.
struct Linked {
  LoaderHeader header;
  std::uint64_t header_offset;
  std::uint64_t base;
  std::size_t address_size;
  Bytes directories;
  Bytes signature;
  Bytes trailer;  // what lies between the last section and the signature

  /// Zeros if the file has no such entry.
  Directory directory(Directory::Index index) const;
};

/// Whether `bytes` start like either kind.
bool is_coff(Bytes bytes);

class File {
 public:
  /// Reads the headers and the section table. Throws Error, as do the other functions.
  explicit File(Bytes bytes);

  std::uint16_t machine() const { return machine_; }
  const std::optional<Linked>& linked() const { return linked_; }
  const std::vector<Section>& sections() const { return sections_; }
  std::uint64_t header_offset(std::size_t section) const {
    return sections_offset_ + section * sizeof(SectionHeader);
  }
  std::vector<Relocation> relocations(const Section& section) const;

  /// The symbol table, and the strings that follow it.
  Bytes symbols_and_strings() const { return {symbols_.data(), symbols_.size() + strings_.size()}; }
  std::vector<Symbol> symbols() const;
  Symbol symbol(std::uint64_t index) const;
  std::size_t symbol_size() const;

  /// These put changed fields into `splices` of this file.
  void set_symbol(Splices& splices, const Symbol& symbol) const;
  void set_symbols_offset(Splices& splices, std::uint32_t offset) const;
  void set_section_count(Splices& splices, std::uint32_t count) const;

  struct Layout;

 private:
  std::uint32_t read_field(std::uint64_t offset, std::size_t size) const;
  void set_section_number(Splices& splices, std::uint64_t offset, std::uint32_t number) const;
  void read_symbol_table();
  Section read_section(std::size_t index) const;
  void find_trailer(Linked& linked) const;

  Bytes bytes_;
  const Layout* layout_;
  std::uint64_t start_ = 0;  // of the file header
  std::uint64_t sections_offset_ = 0;
  std::uint16_t machine_ = 0;
  std::optional<Linked> linked_;
  std::vector<Section> sections_;
  Bytes symbols_;
  Bytes strings_;
};

/// For a linked file whose own checksum field holds zero.
std::uint32_t file_checksum(const Rope& file);

/// For the SectionDefinition of an object's section.
std::uint32_t section_checksum(Bytes content);

}  // namespace unkern::container::coff
