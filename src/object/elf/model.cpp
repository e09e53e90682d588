#include "object/elf/model.h"

#include "object/elf/file.h"

namespace unkern::elf {
namespace {

constexpr std::uint32_t kTypesWithoutBytes[] = {
    SHT_NULL,          SHT_NOBITS,
    SHT_LOPROC + 7,     // global memory
    SHT_LOPROC + 9,     // local
    SHT_LOPROC + 10,    // shared
    SHT_LOPROC + 0x15,  // reserved shared
};

std::size_t first_of_type(const Model& model, std::uint32_t type) {
  const auto found =
      std::ranges::find(model.sections, type, [](const auto& one) { return one.header.sh_type; });
  return found == model.sections.end() ? 0 : found - model.sections.begin();
}

void read_symbols(const File& file, Model& model) {
  const Bytes entries = model.sections[model.symbol_section()].content.bytes();
  const Bytes large = model.sections[model.large_index_section()].content.bytes();
  const FileClass file_class = file.file_class();
  for (const Symbol& symbol : file.symbols()) {
    const std::size_t i = model.symbols.size();
    model.symbols.push_back(
        {symbol.name,
         file_class.read<Elf64_Sym>(entries, i * file_class.size_of<Elf64_Sym>(), "symbol"),
         large.empty() ? 0 : read_at<Elf32_Word>(large, i * sizeof(Elf32_Word), "section index")});
  }
}

template <typename Entry>
Buffer convert_table(const Model::Section& table, FileClass from, FileClass to) {
  const Bytes bytes = table.content.bytes();
  Buffer result;
  for (std::size_t at = 0; at < bytes.size(); at += from.size_of<Entry>())
    to.append(result, from.read<Entry>(bytes, at, table.name), table.name);
  return result;
}

void find_gaps(Bytes bytes, Model& model) {
  std::uint64_t end = model.file_class().size_of<Elf64_Ehdr>();
  for (const Part& part : parts_of(model)) {
    if (part.size == 0) continue;
    if (part.offset > end) {
      const Bytes between = slice(bytes, end, part.offset - end, "padding");
      if (align_up(end, part.alignment) != part.offset || !all_zero(between)) {
        model.gaps.push_back({end, Content(between)});
      }
    }
    end = std::max(end, part.offset + part.size);
  }
  if (end < bytes.size()) model.gaps.push_back({end, Content(bytes.subspan(end))});
}

}  // namespace

Buffer& Content::edit() {
  if (const Bytes* view = std::get_if<Bytes>(&bytes_)) bytes_ = to_buffer(*view);
  return std::get<Buffer>(bytes_);
}

StringIndex::StringIndex(Bytes table) {
  const std::string_view text = as_text(table);
  for (std::size_t start = 0, end = 0; (end = text.find('\0', start)) != std::string_view::npos;
       start = end + 1) {
    starts_.emplace(text.substr(start, end - start), start);
  }
}

std::uint32_t StringIndex::find(std::string_view name) const {
  const auto found = starts_.find(name);
  return found == starts_.end() ? 0 : found->second;
}

bool Model::Section::has_bytes() const {
  return std::ranges::count(kTypesWithoutBytes, header.sh_type) == 0;
}

void Model::Section::resize(std::uint64_t size) {
  if (size > kLargestImage) fail(printable(name), ": ", size, " bytes are too many");
  if (has_bytes()) content.edit().resize(size);
  reserved = size;
}

std::vector<Relocation> Model::Section::relocations() const {
  const bool has_addends = header.sh_type == SHT_RELA;
  const Bytes bytes = content.bytes();
  std::vector<Relocation> result;
  for (std::size_t at = 0; at < bytes.size();
       at += has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel)) {
    const auto entry = read_at<Elf64_Rel>(bytes, at, name);
    result.push_back({entry.r_offset, static_cast<std::uint32_t>(ELF64_R_TYPE(entry.r_info)),
                      static_cast<std::uint32_t>(ELF64_R_SYM(entry.r_info)),
                      has_addends ? read_at<Elf64_Sxword>(bytes, at + sizeof entry, name) : 0});
  }
  return result;
}

void Model::Section::set_relocations(std::span<const Relocation> relocations) {
  Buffer bytes;
  for (const Relocation& relocation : relocations) {
    const Elf64_Rel entry{relocation.offset, ELF64_R_INFO(relocation.symbol, relocation.type)};
    append(bytes, bytes_of(entry));
    if (header.sh_type == SHT_RELA) append(bytes, bytes_of(relocation.addend));
  }
  content = Content(std::move(bytes));
}

void Model::Section::convert_relocations(FileClass from, FileClass to) {
  if (!has_relocations() || from.is_64_bit() == to.is_64_bit()) return;
  content = Content(header.sh_type == SHT_RELA ? convert_table<Elf64_Rela>(*this, from, to)
                                               : convert_table<Elf64_Rel>(*this, from, to));
}

std::uint32_t Model::Symbol::section() const {
  if (entry.st_shndx == SHN_XINDEX) return large_section;
  return entry.st_shndx < SHN_LORESERVE ? entry.st_shndx : 0;
}

void Model::Symbol::set_section(std::size_t index) {
  entry.st_shndx = index < SHN_LORESERVE ? index : SHN_XINDEX;
  large_section = index < SHN_LORESERVE ? 0 : index;
}

Model::Model(Bytes bytes) {
  const File file(bytes);
  if (file.sections().empty())
    fail("ELF header at 0x0: only files with sections can be taken apart");
  const FileClass stored = file.file_class();
  header = file.header();
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    segments.push_back(stored.read<Elf64_Phdr>(
        bytes, header.e_phoff + i * stored.size_of<Elf64_Phdr>(), "program header"));
  }
  sections.reserve(file.sections().size());
  for (const elf::Section& view : file.sections()) {
    Section& section =
        sections.emplace_back(Section{view.name, file.section_table().at(sections.size())});
    if (section.has_bytes()) section.content = Content(file.data(view));
    section.convert_relocations(stored, kInMemory);
    section.reserved = view.size;
  }
  read_symbols(file, *this);
  find_gaps(bytes, *this);
}

std::size_t Model::find(std::string_view name) const {
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found == sections.end() ? 0 : found - sections.begin();
}

std::size_t Model::names_section() const {
  return header.e_shstrndx == SHN_XINDEX ? sections[0].header.sh_link : header.e_shstrndx;
}

std::size_t Model::symbol_section() const { return first_of_type(*this, SHT_SYMTAB); }
std::size_t Model::large_index_section() const { return first_of_type(*this, SHT_SYMTAB_SHNDX); }

std::vector<Model::Symbol> Model::symbols_in(const Section& table) const {
  if (table.header.sh_link >= sections.size())
    fail(printable(table.name), ": its names are in no section");
  const Bytes entries = table.content.bytes();
  const Bytes names = sections[table.header.sh_link].content.bytes();
  std::vector<Symbol> result;
  for (std::size_t at = 0; at < entries.size(); at += file_class().size_of<Elf64_Sym>()) {
    const auto entry = file_class().read<Elf64_Sym>(entries, at, "symbol");
    result.push_back({read_string(names, entry.st_name, "symbol name"), entry});
  }
  return result;
}

std::size_t Model::add_section(std::string name, const Elf64_Shdr& like, std::size_t neighbour) {
  const Section& before = sections[neighbour];
  Section section{keep(std::move(name)), like};
  section.header.sh_offset =
      before.header.sh_offset + (before.has_bytes() ? before.header.sh_size : 0);
  section.header.sh_name = section.header.sh_size = 0;
  if (section.has_relocations()) {
    section.header.sh_addralign = file_class().address_size();
    section.header.sh_entsize = like.sh_type == SHT_RELA ? file_class().size_of<Elf64_Rela>()
                                                         : file_class().size_of<Elf64_Rel>();
  }
  sections.push_back(std::move(section));
  return sections.size() - 1;
}

std::vector<Part> parts_of(const Model& model) {
  const FileClass stored = model.file_class();
  const Elf64_Ehdr& header = model.header;
  std::vector<Part> parts;
  for (std::size_t i = 1; i < model.sections.size(); ++i) {
    const Model::Section& section = model.sections[i];
    parts.push_back({Part::Kind::kSection, i, section.header.sh_offset,
                     section.has_bytes() ? section.header.sh_size : 0,
                     section.header.sh_addralign});
  }
  for (std::size_t i = 0; i < model.gaps.size(); ++i) {
    parts.push_back(
        {Part::Kind::kGap, i, model.gaps[i].offset, model.gaps[i].content.bytes().size(), 1});
  }
  const std::uint64_t count =
      header.e_shnum != 0 ? header.e_shnum : model.sections[0].header.sh_size;
  parts.push_back({Part::Kind::kSectionTable, 0, header.e_shoff,
                   count * stored.size_of<Elf64_Shdr>(), stored.address_size()});
  if (!model.segments.empty()) {
    parts.push_back({Part::Kind::kSegmentTable, 0, header.e_phoff,
                     header.e_phnum * stored.size_of<Elf64_Phdr>(), stored.address_size()});
  }
  std::ranges::stable_sort(parts, {},
                           [](const Part& part) { return std::pair(part.offset, part.size != 0); });
  return parts;
}

}  // namespace unkern::elf
