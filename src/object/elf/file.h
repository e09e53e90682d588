// Zero-copy views of a little-endian ELF file. Both classes read into the same structs.
#pragma once

#include "object/elf/file_class.h"

namespace unkern::elf {

/// The section headers, read one at a time where they lie. All functions throw Error.
struct SectionTable {
  explicit SectionTable(Bytes bytes);

  std::uint64_t header_offset(std::uint64_t index) const {
    return header.e_shoff + index * header.e_shentsize;
  }
  Elf64_Shdr at(std::uint64_t index) const {
    return FileClass(header).read<Elf64_Shdr>(file, header_offset(index), "section table");
  }

  // Numbers that are too large for the ELF header are kept in section 0.
  std::uint64_t count() const { return header.e_shnum != 0 ? header.e_shnum : at(0).sh_size; }
  std::uint32_t names_index() const {
    return header.e_shstrndx == SHN_XINDEX ? at(0).sh_link : header.e_shstrndx;
  }

  Bytes file;
  Elf64_Ehdr header;
};

struct Section {
  std::string_view name;
  std::uint32_t type;
  std::uint64_t flags;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint32_t link;
  std::uint32_t info;
};

struct Symbol {
  std::string_view name;
  std::uint64_t value;
  std::uint64_t size;
  std::uint8_t type;
  std::uint8_t other;
  std::uint32_t section;  // SHN_UNDEF if it is in none, also when absolute or common
};

/// The machine that `bytes` are for, or none if they do not start like a little-endian ELF file.
std::optional<std::uint16_t> peek_machine(Bytes bytes);

class File {
 public:
  /// Reads the header and the section table. Throws Error, as do data() and symbols().
  explicit File(Bytes bytes);

  const Elf64_Ehdr& header() const { return table_.header; }
  const SectionTable& section_table() const { return table_; }
  FileClass file_class() const { return FileClass(header()); }
  const std::vector<Section>& sections() const { return sections_; }

  /// The first section of that name, or null.
  const Section* find(std::string_view name) const;

  Bytes data(const Section& section) const;

  /// The whole of the symbol table, so that positions are symbol indices.
  /// `type` may be SHT_DYNSYM instead.
  std::vector<Symbol> symbols(std::uint32_t type = SHT_SYMTAB) const;

 private:
  const Section& section(std::size_t index, std::string_view what) const;

  SectionTable table_;
  std::vector<Section> sections_;
};

}  // namespace unkern::elf
