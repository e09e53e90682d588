// ptxas and nvlink write sections in the order of their indices, and give each run of sections with
// the same access one loadable segment. Older ones count constants as code.

#include <map>

#include "target/nvidia/cubin/arrange.h"

#include "support/fail.h"
#include "target/nvidia/cubin/cubin.h"

namespace unkern::nvidia {
namespace {

using Section = elf::Model::Section;

enum class Rank : std::uint8_t {
  kOther,
  kAttributes,
  kTables,
  kRelocations,
  kConstants,
  kEarlyParameters,
  kCode,
  kData,
  kZeros,
  kLateParameters,
};

bool is_parameter_bank(const Section& section) { return section.name.starts_with(".nv.constant0"); }

Rank rank_of(const Section& section, bool parameters_last) {
  const Elf64_Shdr& header = section.header;
  if (section.has_relocations()) return Rank::kRelocations;
  if (is_parameter_bank(section))
    return parameters_last ? Rank::kLateParameters : Rank::kEarlyParameters;
  if ((header.sh_flags & SHF_ALLOC) == 0) {
    if (section.name.starts_with(".nv.info.")) return Rank::kAttributes;
    return header.sh_type >= SHT_LOPROC ? Rank::kTables : Rank::kOther;
  }
  if ((header.sh_flags & SHF_EXECINSTR) != 0) return Rank::kCode;
  if ((header.sh_flags & SHF_WRITE) == 0) return Rank::kConstants;
  return section.has_bytes() ? Rank::kData : Rank::kZeros;
}

// A new one follows the last of its rank, or else the last of a lower one.
std::vector<std::size_t> order_of(const elf::Model& elf, std::size_t first_new,
                                  bool parameters_last) {
  std::map<Rank, std::size_t> last;
  std::vector<std::tuple<std::size_t, Rank, std::size_t>> places;
  for (std::size_t i = 1; i < elf.sections.size(); ++i) {
    if (elf.sections[i].header.sh_type == SHT_NULL) continue;
    const Rank rank = rank_of(elf.sections[i], parameters_last);
    if (i < first_new) last[rank] = i;
    std::size_t neighbour = last.contains(rank) ? last[rank] : 0;
    for (auto lower = last.begin(); !last.contains(rank) && lower != last.lower_bound(rank);
         ++lower)
      neighbour = std::max(neighbour, lower->second);
    places.emplace_back(neighbour, i < first_new ? Rank::kOther : rank, i);
  }
  std::ranges::sort(places);
  std::vector<std::size_t> order = {0};
  for (const auto& place : places) order.push_back(std::get<2>(place));
  return order;
}

void reorder(elf::Model& elf, std::span<const std::size_t> order) {
  if (order.size() >= SHN_LORESERVE && elf.large_index_section() == 0)
    fail("the cubin would have ", order.size(), " sections, and has no table for so many");
  std::vector<Elf64_Word> indices(elf.sections.size());
  std::vector<Section> sections;
  sections.reserve(order.size());
  for (const std::size_t old : order) {
    indices[old] = sections.size();
    sections.push_back(std::move(elf.sections[old]));
  }
  const auto follow = [&](auto& index) { index = index < indices.size() ? indices[index] : index; };
  for (Section& section : sections) {
    follow(section.header.sh_link);
    // These two have a symbol there.
    if (section.header.sh_type != SHT_SYMTAB && !section.name.starts_with(kTextPrefix))
      follow(section.header.sh_info);
  }
  if (elf.header.e_shstrndx != SHN_XINDEX) follow(elf.header.e_shstrndx);
  for (elf::Model::Symbol& symbol : elf.symbols) {
    if (symbol.section() != 0 && symbol.section() < indices.size())
      symbol.set_section(indices[symbol.section()]);
  }
  elf.sections = std::move(sections);
}

std::vector<Elf64_Phdr> segments_of(const elf::Model& elf) {
  const Elf64_Word of_constants = has_parameters_last(elf) ? PF_R : PF_R | PF_X;
  std::vector<Elf64_Phdr> segments;
  for (const Section& section : elf.sections) {
    const Elf64_Shdr& header = section.header;
    if ((header.sh_flags & SHF_ALLOC) == 0) continue;
    const Elf64_Word flags = (header.sh_flags & SHF_WRITE) != 0       ? PF_R | PF_W
                             : (header.sh_flags & SHF_EXECINSTR) != 0 ? PF_R | PF_X
                                                                      : of_constants;
    if (segments.empty() || segments.back().p_flags != flags)
      segments.push_back({.p_type = PT_LOAD,
                          .p_flags = flags,
                          .p_offset = header.sh_offset,
                          .p_align = elf.file_class().address_size()});
    Elf64_Phdr& segment = segments.back();
    segment.p_filesz =
        header.sh_offset + (section.has_bytes() ? header.sh_size : 0) - segment.p_offset;
    segment.p_memsz = section.has_bytes()
                          ? segment.p_filesz
                          : align_up(segment.p_memsz, header.sh_addralign) + header.sh_size;
  }
  return segments;
}

// The segments of the program headers themselves keep their places, before or behind the others.
void renew_segments(elf::Model& elf, std::uint64_t table_offset) {
  const auto is_of_table = [&](const Elf64_Phdr& one) {
    return one.p_type != PT_LOAD || one.p_offset == elf.header.e_phoff;
  };
  const std::size_t place =
      std::ranges::find_if_not(elf.segments, is_of_table) - elf.segments.begin();
  const std::vector<Elf64_Phdr> loads = segments_of(elf);
  std::erase_if(elf.segments, std::not_fn(is_of_table));
  const std::size_t count = elf.segments.size() + loads.size();
  for (Elf64_Phdr& segment : elf.segments) {
    if (segment.p_offset != elf.header.e_phoff) continue;
    segment.p_offset = table_offset;
    segment.p_filesz = segment.p_memsz = count * elf.file_class().size_of<Elf64_Phdr>();
  }
  elf.segments.insert(elf.segments.begin() + place, loads.begin(), loads.end());
  elf.header.e_phoff = table_offset;
  elf.header.e_phnum = count;
}

void lay_out(elf::Model& elf) {
  const elf::FileClass stored = elf.file_class();
  elf.gaps.clear();
  std::uint64_t end = stored.size_of<Elf64_Ehdr>();
  for (Section& section : std::span(elf.sections).subspan(1)) {
    const std::uint64_t offset = align_up(end, section.header.sh_addralign);
    if (offset > elf::kLargestImage) fail(printable(section.name), ": its alignment is too large");
    if ((!section.has_bytes() || section.size() == 0) && offset != end)
      elf.gaps.push_back({end, elf::Content(Buffer(offset - end))});
    section.header.sh_offset = end = offset;
    section.header.sh_size = section.size();
    if (section.has_bytes()) end += section.size();
  }
  const bool is_large = elf.sections.size() >= SHN_LORESERVE;
  elf.header.e_shoff = align_up(end, stored.address_size());
  elf.header.e_shnum = is_large ? 0 : elf.sections.size();
  elf.sections[0].header.sh_size = is_large ? elf.sections.size() : 0;
  if (!elf.segments.empty())
    renew_segments(elf, elf.header.e_shoff + elf.sections.size() * stored.size_of<Elf64_Shdr>());
}

}  // namespace

bool has_parameters_last(const elf::Model& elf) {
  const auto bank = std::ranges::find_if(elf.sections, is_parameter_bank);
  return bank != elf.sections.end() &&
         std::any_of(elf.sections.begin(), bank,
                     [](const Section& one) { return one.name.starts_with(kTextPrefix); });
}

// The tables of names and of symbols have their sizes only once they have been written.
Buffer write_arranged(elf::Model elf, std::size_t first_new, bool parameters_last) {
  reorder(elf, order_of(elf, first_new, parameters_last));
  lay_out(elf);
  const Buffer draft = elf::write(std::move(elf));
  elf::Model settled(draft);
  lay_out(settled);
  return elf::write(std::move(settled));
}

}  // namespace unkern::nvidia
