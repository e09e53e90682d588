#include "object/elf/relayout.h"

namespace unkern::elf {
namespace {

constexpr std::uint64_t kSmallestPage = 0x1000;
// A smaller hole saves less than the padding of one more segment costs.
constexpr std::uint64_t kPagesWorthCutting = 3;
// Notes all move by a multiple of this, so that those of one segment stay together.
constexpr std::uint64_t kSlideStep = 16;
constexpr std::string_view kFenceName = "~fence";

/// The tables that only the dynamic section points to. Where a linker may let one tag span several
/// sections, the tag of the size is given too.
constexpr std::pair<std::uint64_t, std::uint64_t> kTableTags[] = {
    {DT_HASH, DT_NULL},    {DT_GNU_HASH, DT_NULL}, {DT_SYMTAB, DT_NULL},
    {DT_STRTAB, DT_NULL},  {DT_VERSYM, DT_NULL},   {DT_VERDEF, DT_NULL},
    {DT_VERNEED, DT_NULL}, {DT_RELA, DT_RELASZ},   {DT_REL, DT_RELSZ},
};

bool is_table_tag(std::uint64_t tag) {
  return std::ranges::any_of(kTableTags, [&](auto tags) { return tags.first == tag; });
}

std::uint64_t page_size_of(const Headers& file) {
  std::uint64_t page = kSmallestPage;
  if (file.header.e_machine == EM_X86_64 || file.header.e_machine == EM_386) return page;
  for (const Elf64_Phdr& segment : file.segments) {
    if (is_load(segment)) page = std::clamp(segment.p_align, page, kLargestPage);
  }
  return page;
}

std::uint64_t file_alignment_of(const Elf64_Shdr& section) {
  return std::min(section.sh_addralign, kLargestPage);
}

std::uint64_t size_in_file(const Elf64_Shdr& section) {
  return section.sh_type == SHT_NOBITS || section.sh_type == SHT_NULL ? 0 : section.sh_size;
}

// An empty section may lie at the very end.
bool holds(const Elf64_Phdr& segment, const Elf64_Shdr& section) {
  return is_allocated(section) &&
         (spans(segment, section.sh_addr) ||
          (section.sh_size == 0 && section.sh_addr == segment.p_vaddr + segment.p_memsz));
}

void move_segment(Elf64_Phdr& segment, std::uint64_t distance) {
  segment.p_vaddr += distance;
  segment.p_paddr += distance;
}

template <typename T>
Rope encode_table(FileClass file_class, const std::vector<T>& entries) {
  Buffer bytes;
  for (const T& entry : entries) file_class.append(bytes, entry, "host file");
  return Rope(std::move(bytes));
}

}  // namespace

Relayout::Relayout(const Headers& old, const std::vector<SectionMove>& moves)
    : old_(old),
      page_(page_size_of(old)),
      sections_(old.sections),
      segments_(old.segments),
      front_size_(old.file_class.size_of<Elf64_Ehdr>()) {
  read_dynamic_section();
  std::uint64_t first_change = old.file.size();
  for (const SectionMove& move : moves) {
    first_change = std::min(first_change, sections_[move.section].sh_offset);
    leaving_.push_back(move.section);
    contents_[move.section] = move.content;
    if (move.kept_size != 0) leave_behind(move);
  }
  for (const SectionMove& move : moves) take_tables_along(sections_[move.section]);
  // A hole in a segment costs a program header, and is not worth moving them all.
  for (const bool may_split : {true, false}) {
    cut_out_old_places(moves, may_split);
    headers_lead_ = make_room_for_headers();
    if (headers_lead_) break;
  }
  if (!headers_lead_) cut_out_old_places(moves, true);
  for (const SectionMove& move : moves) sections_[move.section].sh_size = move.content.size();

  place_old_segments(first_change);
  place_new_segment();
  place_unloaded_sections();
  place_other_segments();
}

void Relayout::read_dynamic_section() {
  const std::size_t word = old_.file_class.address_size();
  old_.for_each_entry<Elf64_Addr>(
      SHT_DYNAMIC, [&](std::uint64_t value, std::uint64_t at, const Elf64_Shdr& section) {
        if ((at - section.sh_offset) / word % 2 == 1)
          dynamic_.push_back({old_.read<Elf64_Addr>(at - word), value, at});
      });
}

bool Relayout::is_dynamic_table(const Elf64_Shdr& section) const {
  const auto says = [&](std::uint64_t tag, std::uint64_t value) {
    return std::ranges::any_of(
        dynamic_, [&](const DynamicEntry& e) { return e.tag == tag && e.value == value; });
  };
  return section.sh_type != SHT_PROGBITS && std::ranges::any_of(kTableTags, [&](auto tags) {
           return says(tags.first, section.sh_addr) &&
                  (tags.second == DT_NULL || says(tags.second, section.sh_size));
         });
}

bool Relayout::is_fence(std::size_t section) const {
  return section < old_.names.size() && old_.names[section] == kFenceName;
}

// mold gives .bss and its like the offset zero, so patchelf 0.14 takes their headers to the front,
// ahead of the tables. The variables stay where they were.
bool Relayout::is_stray(const Elf64_Shdr& section) const {
  return section.sh_type == SHT_NOBITS && old_.header.e_type == ET_EXEC &&
         std::ranges::any_of(old_.sections, [&](const Elf64_Shdr& other) {
           return other.sh_addr > section.sh_addr && is_dynamic_table(other);
         });
}

// These are found through a program header. Only patchelf puts the dynamic section so early.
bool Relayout::can_slide(const Elf64_Shdr& section) const {
  const auto names_it = [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_INTERP && segment.p_vaddr == section.sh_addr;
  };
  return section.sh_addralign <= kSlideStep &&
         (section.sh_type == SHT_NOTE || section.sh_type == SHT_DYNAMIC ||
          std::ranges::any_of(segments_, names_it));
}

// By address.
std::vector<std::size_t> Relayout::staying_in(const Elf64_Phdr& segment) const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    if (holds(segment, sections_[i]) && std::ranges::count(leaving_, i) == 0) found.push_back(i);
  }
  std::ranges::stable_sort(found, {}, [&](std::size_t i) { return sections_[i].sh_addr; });
  return found;
}

// Its header ends the table, so that no section's number changes.
void Relayout::add_section(Elf64_Shdr section, std::string_view name) {
  Elf64_Shdr& names = sections_[old_.names_index()];
  section.sh_name = names.sh_size;
  append(new_names_, as_bytes(name));
  new_names_.push_back(0);
  names.sh_size += name.size() + 1;
  sections_.push_back(section);
}

void Relayout::leave_behind(const SectionMove& move) {
  Elf64_Shdr kept = sections_[move.section];
  kept.sh_addr += move.kept_start;
  kept.sh_offset += move.kept_start;
  kept.sh_size = move.kept_size;
  kept.sh_addralign = 1;
  add_section(kept, move.kept_name);
}

// An earlier move may have brought tables or notes to this segment. They move on, so that it can be
// dropped.
void Relayout::take_tables_along(const Elf64_Shdr& section) {
  for (const Elf64_Phdr& segment : segments_) {
    if (!is_load(segment) || segment.p_offset == 0 || !spans(segment, section.sh_addr)) continue;
    const std::vector<std::size_t> rest = staying_in(segment);
    const auto can_leave = [&](std::size_t i) {
      return is_dynamic_table(sections_[i]) || sections_[i].sh_type == SHT_NOTE;
    };
    if (std::ranges::all_of(rest, can_leave))
      leaving_.insert(leaving_.begin(), rest.begin(), rest.end());
  }
}

void Relayout::cut_out_old_places(const std::vector<SectionMove>& moves, bool may_split) {
  segments_ = old_.segments;
  for (const SectionMove& move : moves) {
    const Elf64_Shdr& section = sections_[move.section];
    const std::uint64_t kept = section.sh_addr + move.kept_start;
    cut_out(kept + move.kept_size, section.sh_addr + section.sh_size, may_split);
    cut_out(section.sh_addr, kept, may_split);
  }
  cover_notes();
}

void Relayout::cut_out(std::uint64_t start, std::uint64_t end, bool may_split) {
  auto segment = std::ranges::find_if(segments_, [&](const Elf64_Phdr& s) {
    return is_load(s) && start < end && start - s.p_vaddr < s.p_filesz;
  });
  if (segment == segments_.end()) return;
  const std::vector<std::size_t> staying = staying_in(*segment);
  const auto next = std::ranges::find_if(staying, [&](std::size_t i) {
    return sections_[i].sh_addr > start && spans(*segment, sections_[i].sh_addr);
  });
  const bool has_front = segment->p_offset == 0 || next != staying.begin();

  std::vector<Elf64_Phdr> parts;
  if (has_front) {
    Elf64_Phdr& front = parts.emplace_back(*segment);
    front.p_filesz = front.p_memsz = start - front.p_vaddr;
  }
  if (next != staying.end()) {
    const std::uint64_t skipped = sections_[*next].sh_addr - segment->p_vaddr;
    // The loader protects part of a writable segment with one call, which fails across a hole.
    if ((segment->p_flags & PF_W) != 0 || skipped > segment->p_filesz ||
        (has_front && (!may_split || end - start < kPagesWorthCutting * page_)))
      return;
    Elf64_Phdr& back = parts.emplace_back(*segment);
    move_segment(back, skipped);
    back.p_offset += skipped;
    back.p_filesz -= skipped;
    back.p_memsz -= skipped;
  }
  segment = segments_.erase(segment);
  segments_.insert(segment, parts.begin(), parts.end());
}

// Up to version 0.2, unkern took the program header of a note for its segment. The note gets it
// back.
void Relayout::cover_notes() {
  for (const Elf64_Shdr& note : sections_) {
    const auto covers_it = [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_NOTE && spans(segment, note.sh_addr);
    };
    if (note.sh_type != SHT_NOTE || !is_allocated(note) || note.sh_size == 0 ||
        std::ranges::any_of(segments_, covers_it))
      continue;
    segments_.push_back({PT_NOTE, PF_R, note.sh_offset, note.sh_addr, note.sh_addr, note.sh_size,
                         note.sh_size, note.sh_addralign});
  }
}

// Notes that slide up stay in the first page, which is all that a core dump keeps of a file. In a
// static program they cannot, since what follows them is fixed.
bool Relayout::make_room_for_headers() {
  const std::size_t count = segments_.size() + 1;
  const bool has_room = count <= old_.segments.size() && old_.header.e_phoff == front_size_;
  const bool wants_spare = !has_room && old_.header.e_type != ET_EXEC;
  return (wants_spare && clear_front(count, 1, Notes::kSlide)) ||
         clear_front(count, 0, Notes::kSlide) || clear_front(count, 0, Notes::kLeave);
}

// Tables leave for the new segment. Nothing changes if anything else is in the way.
bool Relayout::clear_front(std::size_t header_count, std::size_t spare_count, Notes notes) {
  const auto first = std::ranges::find_if(
      segments_, [](const Elf64_Phdr& s) { return is_load(s) && s.p_offset == 0; });
  if (first == segments_.end()) return false;
  const std::uint64_t header_size = old_.file_class.size_of<Elf64_Phdr>();
  const std::uint64_t headers_end = front_size_ + header_count * header_size;
  std::uint64_t used = headers_end + spare_count * header_size;
  std::uint64_t cleared = 0;
  std::vector<std::pair<std::size_t, std::uint64_t>> slides;
  std::vector<std::size_t> leaving;
  const std::vector<std::size_t> staying = staying_in(*first);
  for (const std::size_t i : staying) {
    const Elf64_Shdr& section = sections_[i];
    // llvm-objcopy gives a table that spans two segments the offset of a copy.
    const std::uint64_t start = section.sh_addr - first->p_vaddr;
    const std::uint64_t end = start + section.sh_size;
    const bool is_loose = can_slide(section) || is_fence(i) || is_stray(section);
    const bool closes_up = is_loose && slides.empty() && section.sh_type != SHT_NOTE &&
                           (i == 1 || old_.header.e_type == ET_EXEC) && end <= first->p_filesz;
    const bool is_evicted = notes == Notes::kLeave && section.sh_type == SHT_NOTE;
    if (start >= used && !closes_up && !is_evicted) break;
    cleared = std::max(cleared, end);
    if (is_evicted || is_dynamic_table(section)) {
      leaving.push_back(i);
    } else if (closes_up) {
      const std::uint64_t offset = align_up(headers_end, file_alignment_of(section));
      slides.emplace_back(i, offset - start);
      used = std::max(used, offset + section.sh_size);
    } else if (is_loose) {
      slides.emplace_back(i, align_up(used - start, kSlideStep));
      used = end + slides.back().second;
    } else {
      return false;
    }
  }
  if (used > first->p_filesz) return false;
  // patchelf may let a table run on into the next segment.
  cleared = std::min(cleared, first->p_filesz);

  for (const auto& [i, distance] : slides) {
    sections_[i].sh_addr += distance;
    sliding_.push_back(i);
  }
  leaving_.insert(leaving_.begin(), leaving.begin(), leaving.end());
  if (old_.header.e_type == ET_EXEC && !dynamic_.empty() && cleared > used &&
      std::ranges::none_of(staying, [&](std::size_t i) { return is_fence(i); })) {
    add_section({.sh_type = SHT_PROGBITS,
                 .sh_flags = SHF_ALLOC,
                 .sh_addr = first->p_vaddr + used,
                 .sh_offset = used,
                 .sh_size = 1,
                 .sh_addralign = 1},
                kFenceName);
  }
  program_headers_ = *first;
  program_headers_.p_offset = front_size_;
  move_segment(program_headers_, front_size_);
  front_size_ = std::max(used, cleared);
  return true;
}

// A segment's offset and address must agree modulo its alignment. Older linkers ask for 2 MiB, so
// one that shifts in the file is given the alignment that it needs and no more.
void Relayout::place_old_segments(std::uint64_t first_change) {
  std::vector<Elf64_Phdr*> loads;
  for (Elf64_Phdr& segment : segments_) {
    if (is_load(segment)) loads.push_back(&segment);
  }
  std::ranges::stable_sort(loads, {}, &Elf64_Phdr::p_offset);
  end_ = front_size_;
  for (Elf64_Phdr* segment : loads) {
    const std::vector<std::size_t> staying = staying_in(*segment);
    const std::uint64_t from = segment->p_offset;
    const bool is_first = from == 0 && copies_.empty();
    if (!is_first && (from < end_ || from > first_change)) {
      segment->p_align = page_;
      for (const std::size_t i : staying)
        segment->p_align = std::max(segment->p_align, file_alignment_of(sections_[i]));
      segment->p_offset = end_ + (segment->p_vaddr - end_) % segment->p_align;
    }
    const std::uint64_t skipped = is_first ? std::min(front_size_, segment->p_filesz) : 0;
    copies_.push_back(
        {from + skipped, segment->p_filesz - skipped, std::max(end_, segment->p_offset)});
    end_ = copies_.back().to + copies_.back().size;
    for (const std::size_t i : staying) {
      sections_[i].sh_offset =
          segment->p_offset + std::min(sections_[i].sh_addr - segment->p_vaddr, segment->p_filesz);
    }
  }
}

void Relayout::place_new_segment() {
  Elf64_Phdr segment{.p_type = PT_LOAD, .p_flags = PF_R, .p_align = page_};
  for (const std::size_t i : leaving_) {
    segment.p_align = std::max(segment.p_align, file_alignment_of(sections_[i]));
    if ((sections_[i].sh_flags & SHF_WRITE) != 0) segment.p_flags |= PF_W;
  }
  auto after_loads = segments_.begin();
  for (auto other = segments_.begin(); other != segments_.end(); ++other) {
    if (!is_load(*other)) continue;
    segment.p_vaddr = std::max(segment.p_vaddr, other->p_vaddr + other->p_memsz);
    after_loads = other + 1;
  }
  // BFD may let a segment that begins with the program headers start lower, each time it runs.
  if (!headers_lead_) segment.p_vaddr += 16 * kLargestPage;

  const std::size_t word = old_.file_class.address_size();
  const std::uint64_t table_size = (segments_.size() + 1) * old_.file_class.size_of<Elf64_Phdr>();
  const auto next_offset = [&](const Elf64_Shdr& section) {
    const std::uint64_t offset = align_up(end_, file_alignment_of(section));
    return section.sh_type == SHT_NOTE ? offset + (section.sh_addr - offset) % kSlideStep : offset;
  };
  end_ = segment.p_offset =
      headers_lead_ ? next_offset(sections_[leaving_.front()]) : align_up(end_, word);
  segment.p_paddr = segment.p_vaddr =
      align_up(segment.p_vaddr, segment.p_align) + segment.p_offset % segment.p_align;
  if (!headers_lead_) {
    program_headers_ = segment;
    end_ += table_size;
  }
  program_headers_.p_type = PT_PHDR;
  program_headers_.p_filesz = program_headers_.p_memsz = table_size;
  program_headers_.p_align = word;

  for (const std::size_t i : leaving_) {
    Elf64_Shdr& section = sections_[i];
    section.sh_offset = next_offset(section);
    section.sh_addr = segment.p_vaddr + section.sh_offset - segment.p_offset;
    end_ = section.sh_offset + section.sh_size;
  }
  segment.p_filesz = segment.p_memsz = end_ - segment.p_offset;
  segments_.insert(after_loads, segment);
}

void Relayout::place_unloaded_sections() {
  for (std::size_t i = 1; i < sections_.size(); ++i) {
    Elf64_Shdr& section = sections_[i];
    const auto loads_it = [&](const Elf64_Phdr& s) { return is_load(s) && holds(s, section); };
    if (contents_.contains(i) || std::ranges::any_of(segments_, loads_it)) continue;
    unloaded_.push_back(i);
    section.sh_offset = align_up(end_, file_alignment_of(section));
    end_ = section.sh_offset + size_in_file(section);
  }
  end_ = align_up(end_, old_.file_class.address_size());
}

// Each follows the section that it starts in, or else the segment that loads it.
void Relayout::place_other_segments() {
  for (Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_PHDR) {
      program_headers_.p_flags = segment.p_flags;
      segment = program_headers_;
      continue;
    }
    if (is_load(segment) || (segment.p_offset == 0 && segment.p_filesz == 0)) continue;
    const auto section = std::ranges::find_if(old_.sections, [&](const Elf64_Shdr& s) {
      return segment.p_offset - s.sh_offset < size_in_file(s) && segment.p_filesz != 0;
    });
    const auto load = std::ranges::find_if(
        segments_, [&](const Elf64_Phdr& s) { return is_load(s) && spans(s, segment.p_vaddr); });
    if (section != old_.sections.end()) {
      const Elf64_Shdr& placed = sections_[section - old_.sections.begin()];
      segment.p_offset += placed.sh_offset - section->sh_offset;
      move_segment(segment, placed.sh_addr - section->sh_addr);
    } else if (load != segments_.end()) {
      segment.p_offset = load->p_offset + segment.p_vaddr - load->p_vaddr;
    }
  }
}

void Relayout::follow_displaced_sections(Splices& edits) const {
  const auto distance = [&](std::size_t i) -> std::uint64_t {
    if (i >= old_.sections.size() || contents_.contains(i) || sections_[i].sh_type == SHT_NOBITS)
      return 0;
    return sections_[i].sh_addr - old_.sections[i].sh_addr;
  };
  old_.for_each_symbol([&](Elf64_Sym symbol, std::uint64_t at, const Elf64_Shdr& /*table*/) {
    if (symbol.st_shndx >= SHN_LORESERVE || distance(symbol.st_shndx) == 0) return;
    symbol.st_value += distance(symbol.st_shndx);
    old_.write(edits, at, symbol);
  });
  for (const DynamicEntry& entry : dynamic_) {
    for (const std::size_t i : leaving_) {
      if (is_table_tag(entry.tag) && entry.value == old_.sections[i].sh_addr)
        old_.write<Elf64_Addr>(edits, entry.value_offset, entry.value + distance(i));
    }
  }
}

Rope Relayout::elf_header() const {
  Elf64_Ehdr header = old_.header;
  if (segments_.size() >= PN_XNUM) fail("the file has too many program headers for one more");
  header.e_phoff = program_headers_.p_offset;
  header.e_phnum = segments_.size();
  header.e_shoff = end_;
  header.e_shnum = sections_.size() < SHN_LORESERVE ? sections_.size() : 0;
  return Rope(old_.file_class.encode(header, "host file"));
}

// A program may carry an archive behind all that its headers describe.
Rope Relayout::trailer() const {
  std::uint64_t end = old_.header_offset(old_.sections.size());
  for (const Elf64_Shdr& section : old_.sections) {
    if (size_in_file(section) != 0) end = std::max(end, section.sh_offset + section.sh_size);
  }
  for (const Elf64_Phdr& segment : old_.segments) {
    if (segment.p_filesz != 0) end = std::max(end, segment.p_offset + segment.p_filesz);
  }
  const Bytes rest = old_.file.subspan(std::min(end, old_.file.size()));
  return all_zero(rest) ? Rope() : Rope(rest);
}

Rope Relayout::write(Splices edits) const {
  follow_displaced_sections(edits);
  const Rope edited = edits.apply();
  Rope result = elf_header();
  const auto put = [&](std::uint64_t offset, const Rope& bytes) {
    if (offset < result.size()) fail("at ", Hex{offset}, ": sections overlap");
    result.pad_to(offset);
    result.append(bytes);
  };
  const auto old_bytes = [&](std::uint64_t offset, std::uint64_t size) {
    if (size != 0) slice(old_.file, offset, size, "segment or section");
    return edited.slice(offset, size);
  };
  const auto put_sections = [&](const std::vector<std::size_t>& indices) {
    for (const std::size_t i : indices) {
      const auto content = contents_.find(i);
      const Elf64_Shdr& from = i < old_.sections.size() ? old_.sections[i] : sections_[i];
      put(sections_[i].sh_offset, content != contents_.end()
                                      ? content->second
                                      : old_bytes(from.sh_offset, size_in_file(from)));
      if (i == old_.names_index()) result.append(Rope(new_names_));
    }
  };
  const Rope program_headers = encode_table(old_.file_class, segments_);
  if (headers_lead_) put(program_headers_.p_offset, program_headers);
  put_sections(sliding_);
  for (const Copy& copy : copies_) put(copy.to, old_bytes(copy.from, copy.size));
  if (!headers_lead_) put(program_headers_.p_offset, program_headers);
  put_sections(leaving_);
  put_sections(unloaded_);

  std::vector<Elf64_Shdr> table = sections_;
  table[0].sh_size = table.size() < SHN_LORESERVE ? 0 : table.size();
  put(end_, encode_table(old_.file_class, table));
  result.append(trailer());
  return result;
}

}  // namespace unkern::elf
