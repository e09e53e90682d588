#include "object/elf/new_section.h"

#include <bit>
#include <numeric>

#include "object/elf/headers.h"

namespace unkern::elf {
namespace {

std::uint64_t end_in_file(const Model::Section& section) {
  return section.header.sh_offset + (section.has_bytes() ? section.header.sh_size : 0);
}

// Moves what is not loaded from `start` on, until it lies behind `end`.
void clear_stretch(Model& model, std::uint64_t start, std::uint64_t end) {
  constexpr std::uint64_t kStep = 256;  // no table is aligned further
  const std::uint64_t shift = align_up(end - start, kStep);
  for (Model::Section& section : model.sections) {
    if (!is_allocated(section.header) && section.header.sh_offset >= start)
      section.header.sh_offset += shift;
  }
  for (Model::Gap& gap : model.gaps) {
    if (gap.offset >= start) gap.offset += shift;
  }
  if (model.header.e_phoff >= start) model.header.e_phoff += shift;
}

// Loaders take the last segment to end the image.
void add_segment(Model& model, Elf64_Shdr& section) {
  std::uint64_t page = section.sh_addralign;
  std::uint64_t end = 0;
  std::size_t place = 0;
  for (std::size_t i = 0; i < model.segments.size(); ++i) {
    const Elf64_Phdr& segment = model.segments[i];
    if (!is_load(segment)) continue;
    page = std::max(page, segment.p_align);
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
    place = i + 1;
  }
  if (place == 0 || !std::has_single_bit(page) || std::max(page, end) > kLargestImage)
    fail("its program headers leave no place for another segment");
  section.sh_addr = align_up(end, page) + section.sh_offset % page;
  const Elf64_Word flags = PF_R | ((section.sh_flags & SHF_WRITE) != 0 ? PF_W : 0) |
                           ((section.sh_flags & SHF_EXECINSTR) != 0 ? PF_X : 0);
  model.segments.insert(
      model.segments.begin() + static_cast<std::ptrdiff_t>(place),
      {PT_LOAD, flags, section.sh_offset, section.sh_addr, section.sh_addr,
       section.sh_type == SHT_NOBITS ? 0 : section.sh_size, section.sh_size, page});
}

}  // namespace

std::size_t append_loaded_section(Model& model, Model::Section section) {
  if (model.sections.size() + 1 >= SHN_LORESERVE) fail("it has too many sections to get another");
  std::uint64_t start = model.file_class().size_of<Elf64_Ehdr>();
  for (const Model::Section& old : model.sections) {
    if (is_allocated(old.header)) start = std::max(start, end_in_file(old));
  }
  section.header.sh_offset = align_up(start, section.header.sh_addralign);
  section.header.sh_size = section.size();
  clear_stretch(model, start, end_in_file(section));
  if (model.header.e_type != ET_REL) add_segment(model, section.header);
  model.sections.push_back(std::move(section));

  // The section table goes to the end, where it has room to grow.
  std::uint64_t end = 0;
  for (const Part& part : parts_of(model)) {
    if (part.kind != Part::Kind::kSectionTable) end = std::max(end, part.offset + part.size);
  }
  model.header.e_shoff = align_up(end, model.file_class().address_size());
  model.header.e_shnum = model.sections.size();
  return model.sections.size() - 1;
}

void put_loaded_sections_first(Model& model) {
  std::vector<Elf64_Word> order(model.sections.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin() + 1, order.end(),
                        [&](Elf64_Word i) { return is_allocated(model.sections[i].header); });
  std::vector<Elf64_Word> numbers(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) numbers[order[i]] = i;
  const auto renumber = [&](auto& index) {
    if (index < numbers.size()) index = numbers[index];
  };

  std::vector<Model::Section> sections;
  for (const Elf64_Word i : order) {
    Model::Section& section = sections.emplace_back(std::move(model.sections[i]));
    renumber(section.header.sh_link);
    if (section.has_relocations()) renumber(section.header.sh_info);
    if (section.header.sh_type != SHT_DYNSYM) continue;
    Buffer& entries = section.content.edit();
    for (std::size_t at = 0; at < entries.size(); at += sizeof(Elf64_Sym)) {
      auto entry = read_at<Elf64_Sym>(entries, at, section.name);
      renumber(entry.st_shndx);
      write_at(entries, at, entry, section.name);
    }
  }
  model.sections = std::move(sections);
  for (Model::Symbol& symbol : model.symbols) renumber(symbol.entry.st_shndx);
  renumber(model.header.e_shstrndx);
}

}  // namespace unkern::elf
