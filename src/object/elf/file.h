// Zero-copy views of a little-endian ELF file. Both classes read into the same structs.
#pragma once

#include <elf.h>

#include <optional>
#include <string_view>
#include <vector>

#include "object/elf/file_class.h"

namespace unkern::elf {

struct Header {
  bool is_64_bit;
  std::uint8_t os_abi;
  std::uint8_t abi_version;
  std::uint16_t machine;
  std::uint32_t flags;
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

  const Header& header() const { return header_; }
  FileClass file_class() const { return FileClass(header_.is_64_bit); }
  const std::vector<Section>& sections() const { return sections_; }

  /// The first section of that name, or null.
  const Section* find(std::string_view name) const;

  Bytes data(const Section& section) const;

  /// The whole of the symbol table, so that positions are symbol indices.
  std::vector<Symbol> symbols() const;

 private:
  void read_headers();
  std::vector<Symbol> read_symbols(std::size_t table) const;
  const Section& section(std::size_t index, std::string_view what) const;

  Bytes bytes_;
  Header header_{};
  std::vector<Section> sections_;
};

}  // namespace unkern::elf
