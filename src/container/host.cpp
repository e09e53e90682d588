#include "container/host.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "container/fatbin.h"

namespace unkern::container {
namespace {

using base::align_up;
using base::Rope;

struct Wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint64_t fatbin;
  std::uint64_t parts;  // in version 2: a list of the fatbins that this one was linked from
};
constexpr std::uint32_t kWrapperMagic = 0x466243b1;
constexpr std::uint64_t kLargestPage = 0x10000;

bool is_load(const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; }

}  // namespace

// In a 32-bit file, and in one without sections, every fatbin stays where it is.
Host::Host(Bytes file) : file_(file), splices_(file) {
  const elf::File elf(file);
  if (!elf.header().is_64_bit) return;
  header_ = read<Elf64_Ehdr>(0);
  for (std::size_t i = 0; i < header_.e_phnum; ++i) {
    segments_.push_back(read<Elf64_Phdr>(header_.e_phoff + i * sizeof(Elf64_Phdr)));
  }
  for (const elf::Section& section : elf.sections()) {
    const std::size_t index = headers_.size();
    headers_.push_back(read<Elf64_Shdr>(header_offset(index)));
    if (is_fatbin_section(section.name))
      sections_.push_back({index, headers_.back(), base::Splices(elf.data(section))});
    if (section.name == ".nvFatBinSegment") wrappers_ = index;
  }
  if (header_.e_type != ET_REL && wrappers_ != 0) find_pointers();
}

template <typename T, typename Visitor>
void Host::for_each_entry(std::uint32_t section_type, Visitor visit) const {
  for (const Elf64_Shdr& section : headers_) {
    if (section.sh_type != section_type) continue;
    for (std::uint64_t i = 0; i < section.sh_size / sizeof(T); ++i) {
      const std::uint64_t offset = section.sh_offset + i * sizeof(T);
      visit(read<T>(offset), offset, section);
    }
  }
}

std::optional<std::uint64_t> Host::offset_of(std::uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (is_load(segment) && address - segment.p_vaddr < segment.p_filesz)
      return address - segment.p_vaddr + segment.p_offset;
  }
  return {};
}

std::optional<std::size_t> Host::section_at(std::uint64_t offset) const {
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    if (offset - sections_[i].old.sh_offset < sections_[i].old.sh_size) return i;
  }
  return {};
}

// Some linkers leave a pointer zero in the file and say it only in a relocation's addend.
void Host::find_pointers() {
  const Elf64_Shdr& wrappers = headers_[wrappers_];
  for_each_entry<Elf64_Rela>(
      SHT_RELA, [&](const Elf64_Rela& entry, std::uint64_t at, const Elf64_Shdr& table) {
        if ((table.sh_flags & SHF_ALLOC) == 0 || ELF64_R_SYM(entry.r_info) != 0) return;
        const auto holds_target = [&](const FatbinSection& section) {
          return section.holds(entry.r_addend);
        };
        if (entry.r_offset - wrappers.sh_addr < wrappers.sh_size ||
            std::ranges::any_of(sections_, holds_target)) {
          addends_[entry.r_offset] = at + offsetof(Elf64_Rela, r_addend);
        }
      });
  const auto pointer_at = [&](std::uint64_t address) -> std::uint64_t {
    const auto addend = addends_.find(address);
    const auto offset = addend != addends_.end() ? addend->second : offset_of(address);
    return offset ? read<std::uint64_t>(*offset) : 0;
  };
  for (std::uint64_t at = 0; at + sizeof(Wrapper) <= wrappers.sh_size; at += alignof(Wrapper)) {
    const auto wrapper = read<Wrapper>(wrappers.sh_offset + at);
    if (wrapper.magic != kWrapperMagic) continue;
    const std::uint64_t slot = wrappers.sh_addr + at + offsetof(Wrapper, fatbin);
    pointers_[slot] = pointer_at(slot);
    if (wrapper.version != 2) continue;
    for (std::uint64_t part = pointer_at(slot + sizeof slot); part != 0 && pointer_at(part) != 0;
         part += sizeof part) {
      if (!pointers_.emplace(part, pointer_at(part)).second) break;
    }
  }
}

std::optional<std::uint64_t> Host::room_to_grow(std::uint64_t offset, std::uint64_t size) const {
  const auto index = section_at(offset);
  if (!index) return {};
  const Elf64_Shdr& section = sections_[*index].old;
  const std::uint64_t address = offset - section.sh_offset + section.sh_addr;
  const auto points_here = [&](const auto& pointer) { return pointer.second == address; };
  if (header_.e_type != ET_REL && std::ranges::none_of(pointers_, points_here)) {
    if (std::ranges::any_of(segments_, [&](const Elf64_Phdr& s) {
          return is_own_segment(s) && address >= s.p_vaddr;
        })) {
      base::fail(
          "fatbin at ", base::Hex{offset},
          ": no wrapper points to it, and the program reads the copy "
          "from before an earlier patch moved its section; patch it first, in the original file");
    }
    return {};
  }
  const std::string_view rest =
      as_text(file_).substr(offset, section.sh_offset + section.sh_size - offset);
  return std::min(rest.find_first_not_of('\0', size), rest.size());
}

void Host::replace(std::uint64_t offset, std::uint64_t size, Rope with) {
  const auto index = section_at(offset);
  if (index) {
    FatbinSection& section = sections_[*index];
    section.grows |= with.size() != size;
    section.splices.replace(offset - section.old.sh_offset, size, with);
  }
  if (with.size() == size) splices_.replace(offset, size, std::move(with));
}

Rope Host::finish() && {
  if (std::ranges::none_of(sections_, &FatbinSection::grows)) return splices_.apply();
  return header_.e_type == ET_REL ? move_in_object() : move_in_program();
}

// If anything else may point into it, its old bytes must stay.
bool Host::is_reached_only_by_wrappers(const FatbinSection& section) const {
  const auto is_stray = [&](const auto& addend) {
    return !pointers_.contains(addend.first) && section.holds(read<std::uint64_t>(addend.second));
  };
  if (std::ranges::any_of(addends_, is_stray)) return false;
  std::set<std::uint64_t> wrapped;
  for (const auto& [slot, address] : pointers_) wrapped.insert(address - section.old.sh_addr);
  const Bytes bytes = file_.subspan(section.old.sh_offset, section.old.sh_size);
  for (std::size_t at = 0;
       (at = as_text(bytes).find_first_not_of('\0', at)) != std::string_view::npos;) {
    if (!wrapped.contains(at)) return false;
    at += sizeof(FatbinHeader) + read_fatbin_header(bytes, at).entries_size;
  }
  return true;
}

// Returns the sections that move, which will lie at `offset` and be loaded at `address`.
Rope Host::lay_out_tail(std::uint64_t offset, std::uint64_t address) {
  Rope tail;
  std::erase_if(sections_, [](const FatbinSection& section) { return !section.grows; });
  for (FatbinSection& section : sections_) {
    const Rope content = section.splices.apply();
    tail.pad_to(align_up(offset + tail.size(), std::min(section.old.sh_addralign, kLargestPage)) -
                offset);
    section.moved = section.old;
    section.moved.sh_offset = offset + tail.size();
    section.moved.sh_addr = header_.e_type == ET_REL ? section.old.sh_addr : address + tail.size();
    section.moved.sh_size = content.size();
    section.new_offset = section.splices.mover();
    splices_.overwrite(header_offset(section.index), section.moved);
    tail.append(content);
    if (header_.e_type == ET_REL || is_reached_only_by_wrappers(section)) {
      Rope zeros;
      zeros.pad_to(section.old.sh_size);
      splices_.replace(section.old.sh_offset, section.old.sh_size, zeros);
    }
  }
  follow_symbols();
  return tail;
}

void Host::follow_symbols() {
  const auto follow = [&](Elf64_Sym symbol, std::uint64_t at, const Elf64_Shdr& /*table*/) {
    const auto section = std::ranges::find(sections_, symbol.st_shndx, &FatbinSection::index);
    if (section == sections_.end()) return;
    const std::uint64_t start = symbol.st_value - section->old.sh_addr;
    symbol.st_size = section->new_offset(start + symbol.st_size) - section->new_offset(start);
    symbol.st_value = section->moved.sh_addr + section->new_offset(start);
    splices_.overwrite(at, symbol);
  };
  for_each_entry<Elf64_Sym>(SHT_SYMTAB, follow);
  for_each_entry<Elf64_Sym>(SHT_DYNSYM, follow);
}

// A section that is at the end already is written over itself.
Rope Host::move_in_object() {
  std::uint64_t end = file_.size();
  for (const FatbinSection& section : sections_) {
    if (section.grows && section.old.sh_offset + section.old.sh_size == file_.size())
      end = section.old.sh_offset;
  }
  const Rope tail = lay_out_tail(end, 0);
  for_each_entry<Elf64_Rela>(SHT_RELA, [&](Elf64_Rela entry, std::uint64_t at,
                                           const Elf64_Shdr& table) {
    if (table.sh_link >= headers_.size()) return;
    const auto symbol = read<Elf64_Sym>(headers_[table.sh_link].sh_offset +
                                        ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
    const auto section = std::ranges::find(sections_, symbol.st_shndx, &FatbinSection::index);
    if (section == sections_.end()) return;
    // A reference from code falls short of its target by the size of its own field.
    const std::uint64_t inside = symbol.st_value + entry.r_addend + sizeof(std::uint32_t);
    entry.r_addend = static_cast<Elf64_Sxword>(section->new_offset(inside) - sizeof(std::uint32_t) -
                                               section->new_offset(symbol.st_value));
    splices_.overwrite(at, entry);
  });
  splices_.cut_off(end);
  Rope result = splices_.apply();
  result.append(tail);
  return result;
}

// One that an earlier patch added: it ends the file, and holds only fatbins and program headers.
bool Host::is_own_segment(const Elf64_Phdr& segment) const {
  const auto is_foreign = [&](const Elf64_Shdr& section) {
    return section.sh_offset >= segment.p_offset && section.sh_size != 0 &&
           !section_at(section.sh_offset);
  };
  return is_load(segment) && segment.p_offset > header_.e_shoff &&
         segment.p_offset + segment.p_filesz == file_.size() &&
         std::ranges::none_of(headers_, is_foreign);
}

// The new segment takes the header of a note, which no loader reads: best the one that
// PT_GNU_PROPERTY repeats. With no note, the headers move into the segment to have room for one
// more.
Rope Host::move_in_program() {
  std::uint64_t end = file_.size();
  if (const auto own =
          std::ranges::find_if(segments_, [&](const auto& s) { return is_own_segment(s); });
      own != segments_.end()) {
    end = own->p_offset;
    segments_.erase(own);
    for (FatbinSection& section : sections_) section.grows |= section.old.sh_offset >= end;
  } else if (const auto note = std::ranges::find(segments_, PT_NOTE, &Elf64_Phdr::p_type);
             note != segments_.end()) {
    segments_.erase(note);
  }
  const bool headers_move = segments_.size() == header_.e_phnum || header_.e_phoff >= end;

  std::uint64_t address = 0;
  auto after_loads = segments_.begin();
  for (auto segment = segments_.begin(); segment != segments_.end(); ++segment) {
    if (!is_load(*segment)) continue;
    address = std::max(address, align_up(segment->p_vaddr + segment->p_memsz, kLargestPage));
    after_loads = segment + 1;
  }
  const std::uint64_t offset = align_up(end, alignof(Elf64_Phdr));
  address += offset % kLargestPage;
  const std::uint64_t table_size = (segments_.size() + 1) * sizeof(Elf64_Phdr);
  const Rope sections = lay_out_tail(offset + (headers_move ? table_size : 0),
                                     address + (headers_move ? table_size : 0));
  const std::uint64_t size = sections.size() + (headers_move ? table_size : 0);
  const auto is_writable = [](const FatbinSection& section) {
    return (section.old.sh_flags & SHF_WRITE) != 0;
  };
  const Elf64_Word flags = PF_R | (std::ranges::any_of(sections_, is_writable) ? PF_W : 0);
  segments_.insert(after_loads,
                   {PT_LOAD, flags, offset, address, address, size, size, kLargestPage});

  Buffer table;
  for (Elf64_Phdr& segment : segments_) {
    if (headers_move && segment.p_type == PT_PHDR)
      segment = {PT_PHDR, PF_R, offset, address, address, table_size, table_size, 8};
    base::append(table, base::bytes_of(segment));
  }
  if (headers_move) {
    header_.e_phoff = offset;
    header_.e_phnum = segments_.size();
    splices_.overwrite(0, header_);
  } else {
    splices_.replace(header_.e_phoff, table_size, Rope(table));
  }
  follow_pointers();
  splices_.cut_off(end);
  Rope result = splices_.apply();
  result.pad_to(offset);
  if (headers_move) result.append(Rope(std::move(table)));
  result.append(sections);
  return result;
}

std::uint64_t Host::new_address(std::uint64_t address) const {
  for (const FatbinSection& section : sections_) {
    if (section.holds(address))
      return section.moved.sh_addr + section.new_offset(address - section.old.sh_addr);
  }
  return address;
}

void Host::follow_pointers() {
  const auto follow = [&](std::optional<std::uint64_t> offset) {
    if (offset) splices_.overwrite(*offset, new_address(read<std::uint64_t>(*offset)));
  };
  for (const auto& [slot, fatbin] : pointers_) {
    follow(offset_of(slot));
    if (const auto addend = addends_.find(slot); addend != addends_.end()) follow(addend->second);
  }
}

}  // namespace unkern::container
