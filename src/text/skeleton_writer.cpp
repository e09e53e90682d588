#include "text/skeleton_writer.h"

#include <algorithm>

#include "support/digest.h"
#include "support/fail.h"
#include "text/header_fields.h"

namespace unkern {
namespace {

using Section = elf::Model::Section;

// Those that are zero are left out.
void put_fields(Bytes header, std::span<const HeaderField> fields, TextBuffer& out) {
  for (const HeaderField& field : fields) {
    std::uint64_t value = 0;
    std::ranges::copy(header.subspan(field.first_bit / 8, (field.bits + 7) / 8),
                      reinterpret_cast<std::uint8_t*>(&value));
    value = value >> field.first_bit % 8 & ~std::uint64_t{0} >> (64 - field.bits);
    if (value == 0) continue;
    put(out, " ", field.name, "=");
    if (const auto named = std::ranges::find(field.names, value, &NamedValue::value);
        named != field.names.end()) {
      out.append(named->name);
    } else {
      field.hex ? put(out, Hex{value}) : put(out, value);
    }
  }
  out.append("\n");
}

void put_symbols(const elf::Model& elf, const Section& table,
                 std::span<const elf::Model::Symbol> symbols, TextBuffer& out) {
  const elf::StringIndex names(elf.sections[table.header.sh_link].content.bytes());
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const auto& [name, entry, large_section] = symbols[i];
    SymbolEntry fields{entry, large_section};
    if (entry.st_name == names.find(name)) fields.entry.st_name = 0;
    put(out, "    .symbol ", i, " ", quote_name(name));
    put_fields(bytes_of(fields), kSymbolFields, out);
  }
}

void put_by_type(const Symbols& symbols, std::size_t index, TextBuffer& out) {
  const elf::Model& elf = symbols.elf;
  const Section& section = elf.sections[index];
  const Bytes bytes = section.content.bytes();
  const std::uint32_t type = section.header.sh_type;
  if (index == 0 || (type == SHT_SYMTAB_SHNDX && index == elf.large_index_section())) return;
  if (type == SHT_SYMTAB && index == elf.symbol_section())
    return put_symbols(elf, section, elf.symbols, out);
  if (type == SHT_DYNSYM) return put_symbols(elf, section, elf.symbols_in(section), out);
  if (section.has_relocations()) {
    const Symbols own = symbols.for_relocations_in(section);
    for (const elf::Relocation& relocation : section.relocations())
      put_relocation(own, relocation, type == SHT_RELA, out);
  } else if (type == SHT_STRTAB || section.name == ".debug_str" || section.name == ".comment") {
    put_strings(bytes, out);
  } else {
    (section.header.sh_flags & SHF_ALLOC) != 0 ? put_words(bytes, out) : put_bytes(bytes, out);
  }
}

}  // namespace

void check_layout(Bytes original) {
  const Buffer again = elf::write(elf::Model(original));
  if (std::ranges::equal(original, again)) return;
  fail("ELF at ",
       Hex{static_cast<std::uint64_t>(std::ranges::mismatch(original, again).in1 -
                                      original.begin())},
       ": the headers contradict the layout, so a listing could not give this image back");
}

void put_relocation(const Symbols& symbols, const elf::Relocation& relocation, bool has_addend,
                    TextBuffer& out) {
  put(out, "    .reloc ", Hex{relocation.offset}, ", ",
      relocation_type_text(relocation.type, symbols.relocation_types), ", ",
      symbol_text(symbols, relocation.symbol));
  if (has_addend) put(out, ", ", signed_hex(relocation.addend));
  out.append("\n");
}

void write_elf_skeleton(Bytes image, std::string_view keyword, const Symbols& symbols,
                        const ContentWriter& put_content, TextBuffer& out) {
  const elf::Model& elf = symbols.elf;
  check_layout(image);
  put(out, ".module ", digest_text(image));
  if (!elf.file_class().is_64_bit()) put(out, " ", kNarrowFile);
  if (!keyword.empty()) put(out, " ", keyword);
  write_elf_parts(symbols, put_content, out);
}

void write_elf_parts(const Symbols& symbols, const ContentWriter& put_content, TextBuffer& out) {
  const elf::Model& elf = symbols.elf;
  put_fields(bytes_of(elf.header), kFileFields, out);
  for (const Elf64_Phdr& segment : elf.segments) {
    out.append(".segment");
    put_fields(bytes_of(segment), kSegmentFields, out);
  }
  const elf::StringIndex names(elf.sections[elf.names_section()].content.bytes());
  for (std::size_t i = 0; i < elf.sections.size(); ++i) {
    const Section& section = elf.sections[i];
    Elf64_Shdr header = section.header;
    header.sh_name = header.sh_name == names.find(section.name) ? 0 : header.sh_name;
    put(out, ".section ", i, " ", quote_name(section.name));
    put_fields(bytes_of(header), kSectionFields, out);
    if (!put_content(i)) put_by_type(symbols, i, out);
  }
  for (const auto& [offset, content] : elf.gaps) {
    put(out, ".gap ", Hex{offset}, "\n");
    put_bytes(content.bytes(), out);
  }
}

}  // namespace unkern
