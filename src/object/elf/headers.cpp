#include "object/elf/headers.h"

namespace unkern::elf {

Headers::Headers(const File& parsed)
    : SectionTable(parsed.section_table()), file_class(parsed.file_class()) {
  for (std::size_t i = 0; i < header.e_phnum; ++i)
    segments.push_back(read<Elf64_Phdr>(header.e_phoff + i * file_class.size_of<Elf64_Phdr>()));
  for (const Section& section : parsed.sections()) {
    sections.push_back(at(names.size()));
    names.push_back(section.name);
  }
}

Elf64_Sym Headers::symbol_of(Elf64_Xword info, const Elf64_Shdr& table) const {
  if (table.sh_link >= sections.size() || ELF64_R_SYM(info) == 0) return {};
  return read<Elf64_Sym>(sections[table.sh_link].sh_offset +
                         ELF64_R_SYM(info) * file_class.size_of<Elf64_Sym>());
}

std::optional<std::uint64_t> Headers::offset_of(std::uint64_t address) const {
  for (const Elf64_Phdr& segment : segments) {
    if (is_load(segment) && address - segment.p_vaddr < segment.p_filesz)
      return address - segment.p_vaddr + segment.p_offset;
  }
  return {};
}

}  // namespace unkern::elf
