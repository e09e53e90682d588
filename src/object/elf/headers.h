// The headers of an ELF file, for those who edit it where it lies and copy the rest.
#pragma once

#include "object/elf/file.h"
#include "support/rope.h"

namespace unkern::elf {

/// No system's pages are larger, so no offset in a file needs more alignment.
inline constexpr std::uint64_t kLargestPage = 0x10000;

inline bool is_load(const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; }
inline bool is_allocated(const Elf64_Shdr& section) { return (section.sh_flags & SHF_ALLOC) != 0; }
inline bool spans(const Elf64_Phdr& segment, std::uint64_t address) {
  return address - segment.p_vaddr < segment.p_memsz;
}

struct Headers : SectionTable {
  /// All functions throw Error.
  explicit Headers(const File& parsed);

  template <typename T>
  T read(std::uint64_t offset) const {
    return file_class.read<T>(file, offset, "host file");
  }

  template <typename T>
  void write(Splices& edits, std::uint64_t offset, const T& value) const {
    edits.replace(offset, file_class.size_of<T>(), Rope(file_class.encode(value, "host file")));
  }

  /// Calls `visit` with each entry of the sections of a type, its offset, and its section.
  template <typename T, typename Visitor>
  void for_each_entry(std::uint32_t section_type, Visitor visit) const {
    const std::size_t size = file_class.size_of<T>();
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type != section_type) continue;
      for (std::uint64_t at = 0; at + size <= section.sh_size; at += size)
        visit(read<T>(section.sh_offset + at), section.sh_offset + at, section);
    }
  }

  template <typename Visitor>
  void for_each_symbol(Visitor visit) const {
    for_each_entry<Elf64_Sym>(SHT_SYMTAB, visit);
    for_each_entry<Elf64_Sym>(SHT_DYNSYM, visit);
  }

  /// The symbol that a relocation in `table` names.
  Elf64_Sym symbol_of(Elf64_Xword info, const Elf64_Shdr& table) const;

  /// Where the file holds what is loaded at an address.
  std::optional<std::uint64_t> offset_of(std::uint64_t address) const;

  FileClass file_class;
  std::vector<Elf64_Shdr> sections;
  std::vector<std::string_view> names;  // of the sections
  std::vector<Elf64_Phdr> segments;
};

}  // namespace unkern::elf
