#include "object/elf/file.h"

#include <cstddef>

namespace unkern::elf {

std::optional<std::uint16_t> peek_machine(Bytes bytes) {
  constexpr std::size_t kMachineOffset = offsetof(Elf64_Ehdr, e_machine);  // in both classes
  if (!as_text(bytes).starts_with(ELFMAG) || !fits(bytes, kMachineOffset, 2) ||
      read_at<std::uint8_t>(bytes, EI_DATA, "ELF header") != ELFDATA2LSB) {
    return std::nullopt;
  }
  return read_at<std::uint16_t>(bytes, kMachineOffset, "ELF header");
}

SectionTable::SectionTable(Bytes bytes) : file(bytes) {
  if (!peek_machine(bytes)) fail("no little-endian ELF header at 0x0");
  const auto elf_class = read_at<std::uint8_t>(bytes, EI_CLASS, "ELF header");
  if (elf_class != ELFCLASS32 && elf_class != ELFCLASS64)
    fail("ELF header at 0x0: unknown class ", elf_class);
  header = FileClass(elf_class == ELFCLASS64).read<Elf64_Ehdr>(bytes, 0, "ELF header");
}

File::File(Bytes bytes) : table_(bytes) {
  const Elf64_Ehdr& ehdr = header();
  // Nothing here reads the program headers, but they end a cubin, so truncation shows in them.
  if (ehdr.e_phnum != 0) {
    slice(bytes, ehdr.e_phoff, std::size_t{ehdr.e_phnum} * ehdr.e_phentsize, "program headers");
  }
  if (ehdr.e_shoff == 0) return;
  const std::size_t entry_size = file_class().size_of<Elf64_Shdr>();
  if (ehdr.e_shentsize != entry_size) {
    fail("ELF header at 0x0: section headers of ", ehdr.e_shentsize, " bytes, not ", entry_size);
  }

  slice(bytes, ehdr.e_shoff, entry_size, "section table");
  const std::uint32_t names_index = table_.names_index();
  const std::uint64_t count = table_.count();
  slice_array(bytes, ehdr.e_shoff, count, entry_size, "section table");
  sections_.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Elf64_Shdr shdr = table_.at(i);
    sections_.push_back({.type = shdr.sh_type,
                         .flags = shdr.sh_flags,
                         .offset = shdr.sh_offset,
                         .size = shdr.sh_size,
                         .link = shdr.sh_link,
                         .info = shdr.sh_info});
  }

  if (names_index == SHN_UNDEF) return;
  const Bytes names = data(section(names_index, "section names"));
  for (std::size_t i = 0; i < count; ++i) {
    sections_[i].name = read_string(names, table_.at(i).sh_name, "section name");
  }
}

const Section& File::section(std::size_t index, std::string_view what) const {
  if (index >= sections_.size()) {
    fail(what, " are said to be in section ", index, ", of ", sections_.size());
  }
  return sections_[index];
}

const Section* File::find(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

Bytes File::data(const Section& section) const {
  if (section.type == SHT_NOBITS) return {};
  return slice(table_.file, section.offset, section.size,
               section.name.empty() ? "section" : section.name);
}

std::vector<Symbol> File::symbols(std::uint32_t type) const {
  const auto table = std::ranges::find(sections_, type, &Section::type);
  if (table == sections_.end()) return {};
  const Bytes entries = data(*table);
  const Bytes names = data(section(table->link, "symbol names"));
  const auto extension = std::ranges::find_if(sections_, [&](const Section& section) {
    return section.type == SHT_SYMTAB_SHNDX && section.link == table - sections_.begin();
  });
  const Bytes large_indices = extension == sections_.end() ? Bytes() : data(*extension);

  const std::size_t entry_size = file_class().size_of<Elf64_Sym>();
  std::vector<Symbol> symbols;
  symbols.reserve(entries.size() / entry_size);
  for (std::size_t i = 0; i * entry_size < entries.size(); ++i) {
    const auto sym = file_class().read<Elf64_Sym>(entries, i * entry_size, "symbol");
    std::uint32_t home = sym.st_shndx < SHN_LORESERVE ? sym.st_shndx : SHN_UNDEF;
    if (sym.st_shndx == SHN_XINDEX) {
      home = read_at<Elf32_Word>(large_indices, i * sizeof(Elf32_Word), "extended section index");
    }
    symbols.push_back({.name = read_string(names, sym.st_name, "symbol name"),
                       .value = sym.st_value,
                       .size = sym.st_size,
                       .type = static_cast<std::uint8_t>(ELF64_ST_TYPE(sym.st_info)),
                       .other = sym.st_other,
                       .section = home});
  }
  return symbols;
}

}  // namespace unkern::elf
