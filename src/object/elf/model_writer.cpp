#include <numeric>

#include "object/elf/model.h"

namespace unkern::elf {
namespace {

using Kind = Part::Kind;

// One damaged offset or alignment would otherwise make gigabytes of a small file.
constexpr std::uint64_t kMostPadding = 64 << 20;

/// Makes name offsets point at their names, adding those that the table lacks.
class NameWriter {
 public:
  NameWriter(Model& model, std::size_t section) {
    if (section == 0 || section >= model.sections.size()) {
      fail("names are said to be in section ", section, ", of ", model.sections.size());
    }
    table_ = &model.sections[section].content;
  }

  void settle(std::string_view name, Elf64_Word& offset) {
    const std::string_view text = as_text(table_->bytes());
    const std::string_view there = text.substr(std::min<std::size_t>(offset, text.size()));
    if (there.starts_with(name) && there.substr(name.size()).starts_with('\0')) return;
    if (!index_) index_.emplace(table_->bytes());
    offset = index_->find(name);
    if (offset != 0 || name.empty()) return;
    offset = text.size() + added_.size();
    added_.append(name).push_back('\0');
  }

  void finish() {
    if (!added_.empty()) append(table_->edit(), as_bytes(added_));
  }

 private:
  Content* table_;
  std::optional<StringIndex> index_;
  std::string added_;
};

void write_names(Model& model) {
  NameWriter names(model, model.names_section());
  for (Model::Section& section : model.sections) names.settle(section.name, section.header.sh_name);
  names.finish();
}

void write_symbols(Model& model) {
  if (model.symbol_section() == 0) return;
  Model::Section& table = model.sections[model.symbol_section()];
  NameWriter names(model, table.header.sh_link);
  Buffer entries;
  Buffer large_indices;
  for (Model::Symbol& symbol : model.symbols) {
    names.settle(symbol.name, symbol.entry.st_name);
    model.file_class().append(entries, symbol.entry, symbol.name);
    append(large_indices, bytes_of(symbol.large_section));
  }
  names.finish();
  table.content = Content(std::move(entries));
  if (const std::size_t large = model.large_index_section(); large != 0) {
    model.sections[large].content = Content(std::move(large_indices));
  }
}

bool is_loaded(const Model& model, const Part& part) {
  return part.kind == Kind::kSection &&
         (model.sections[part.index].header.sh_flags & SHF_ALLOC) != 0;
}

// The tables are made last, once all that they tell of has its place.
std::uint64_t size_of(const Model& model, const Part& part) {
  switch (part.kind) {
    case Kind::kSection:
      return model.sections[part.index].content.bytes().size();
    case Kind::kGap:
      return model.gaps[part.index].content.bytes().size();
    case Kind::kSegmentTable:
      return model.segments.size() * model.file_class().size_of<Elf64_Phdr>();
    default:
      return model.sections.size() * model.file_class().size_of<Elf64_Shdr>();
  }
}

// A section first grows into the zeros behind it. What lies further on then moves by a multiple of
// all its alignments, which for what is loaded include the page.
std::vector<std::uint64_t> shifts_of(const Model& model, std::vector<Part>& parts) {
  std::erase_if(parts, [&, last = parts.back().offset](const Part& part) {
    return part.kind == Kind::kGap && part.offset < last &&
           all_zero(model.gaps[part.index].content.bytes());
  });
  std::uint64_t page = 1;
  for (const Elf64_Phdr& segment : model.segments) page = std::max(page, segment.p_align);

  std::vector<std::uint64_t> shifts(parts.size() + 1);
  std::uint64_t step = 1;
  std::uint64_t next_offset = 0;
  std::uint64_t next_address = ~std::uint64_t{0};
  for (std::size_t i = parts.size(); i-- > 0; next_offset = parts[i].offset) {
    const Part& part = parts[i];
    const bool loaded = is_loaded(model, part);
    const Model::Section* section =
        part.kind == Kind::kSection ? &model.sections[part.index] : nullptr;
    const std::uint64_t size = size_of(model, part);
    if (size != part.size && i + 1 < parts.size()) {
      std::uint64_t room = next_offset - part.offset;
      if (loaded) room = std::min(room, next_address - section->header.sh_addr);
      if (room < part.size || step > kLargestImage || !std::has_single_bit(step) ||
          (loaded && next_address < section->header.sh_addr))
        fail(printable(section != nullptr ? section->name : "a table of headers"),
             ": what lies behind it cannot be moved");
      shifts[i + 1] = size > part.size ? align_up(std::max(size, room) - room, step)
                                       : -((part.size - size) / step * step);
    }
    step = std::max({step, part.alignment, loaded ? page : 1});
    if (loaded) next_address = std::min(next_address, section->header.sh_addr);
  }
  std::partial_sum(shifts.begin(), shifts.end(), shifts.begin());
  return shifts;
}

class Layout {
 public:
  Layout(Model& model, Spacing spacing)
      : model_(model), class_(model.file_class()), paged_(spacing == Spacing::kPaged) {
    std::vector<Part> parts = parts_of(model);
    for (const Part& part : parts) content_size_ += size_of(model, part);
    if (!paged_) {
      for (const Part& part : parts) place(part);
      return;
    }
    for (const std::uint64_t shift : shifts_of(model, parts)) {
      if (placed_.size() == parts.size()) break;
      const Part& part = parts[placed_.size()];
      if (is_loaded(model, part)) model.sections[part.index].header.sh_addr += shift;
      place_at(part, part.offset + shift);
    }
  }

  Buffer write() && {
    if (end_ > content_size_ + kMostPadding) {
      fail("its offsets and alignments ask for more than ", kMostPadding, " bytes of padding");
    }
    for (Elf64_Phdr& segment : model_.segments) follow(segment);
    for (const Placed& part : placed_) note_in_headers(part);
    for (const Model::Section& section : model_.sections)
      class_.append(section_table_, section.header, section.name);
    for (const Elf64_Phdr& segment : model_.segments)
      class_.append(segment_table_, segment, "program header");
    Buffer bytes(end_);
    for (const Placed& part : placed_) {
      if (part.size != 0) std::ranges::copy(content_of(part.was), bytes.data() + part.offset);
    }
    std::ranges::copy(class_.encode(model_.header, "ELF header"), bytes.data());
    return bytes;
  }

 private:
  struct Placed {
    Part was;
    std::uint64_t offset;
    std::uint64_t size;
  };

  Bytes content_of(const Part& part) const {
    switch (part.kind) {
      case Kind::kSection:
        return model_.sections[part.index].content.bytes();
      case Kind::kGap:
        return model_.gaps[part.index].content.bytes();
      case Kind::kSegmentTable:
        return segment_table_;
      default:
        return section_table_;
    }
  }

  // From sm_100, two sections often share their bytes.
  bool is_twin(const Part& part) const {
    if (placed_.empty() || part.size == 0 || part.kind != Kind::kSection) return false;
    const Part& last = placed_.back().was;
    return last.offset == part.offset && std::ranges::equal(content_of(last), content_of(part));
  }

  void place(const Part& part) {
    const std::uint64_t size = size_of(model_, part);
    std::uint64_t offset = part.offset;
    if (is_twin(part)) {
      offset = placed_.back().offset;
    } else if (part.offset != 0 || size != 0) {
      packing_ |= size != 0 && (offset < end_ || offset > align_up(end_, part.alignment));
      if (packing_) offset = align_up(end_, part.alignment);
    }
    place_at(part, offset);
  }

  void place_at(const Part& part, std::uint64_t offset) {
    const std::uint64_t size = size_of(model_, part);
    if (size != 0) {
      if (std::max({offset, size, part.alignment}) > kLargestImage) {
        fail("the image would be larger than ", kLargestImage, " bytes");
      }
      end_ = std::max(end_, offset + size);
    }
    packing_ |= size != part.size;
    placed_.push_back({part, offset, size});
  }

  void follow(Elf64_Phdr& segment) const {
    const std::uint64_t start = segment.p_offset;
    const std::uint64_t end = start + segment.p_filesz;
    const bool writable = (segment.p_flags & PF_W) != 0;
    const Placed* first = nullptr;
    const Placed* last = nullptr;
    std::vector<const Model::Section*> reservations;
    for (const Placed& part : placed_) {
      if (part.was.offset < start || part.was.offset + part.was.size > end) continue;
      const bool reserves =
          part.was.kind == Kind::kSection && !model_.sections[part.was.index].has_bytes();
      if (reserves ? !writable : part.was.size == 0) continue;
      if (reserves) reservations.push_back(&model_.sections[part.was.index]);
      if (first == nullptr) first = &part;
      last = &part;
    }
    if (first == nullptr) return;

    const std::uint64_t shift = first->offset - first->was.offset;
    segment.p_offset += shift;
    segment.p_vaddr += paged_ ? shift : 0;
    segment.p_paddr += paged_ ? shift : 0;
    const std::uint64_t growth =
        (last->offset + last->size) - (last->was.offset + last->was.size) - shift;
    segment.p_filesz += growth;
    segment.p_memsz += growth;
    const auto resized = [](const Model::Section* section) {
      return section->reserved != section->header.sh_size;
    };
    if (std::ranges::none_of(reservations, resized)) return;
    segment.p_memsz = segment.p_filesz;
    for (const Model::Section* section : reservations) {
      segment.p_memsz = align_up(segment.p_memsz, section->header.sh_addralign) + section->reserved;
    }
  }

  void note_in_headers(const Placed& part) {
    Elf64_Ehdr& header = model_.header;
    if (part.was.kind == Kind::kSection) {
      Model::Section& section = model_.sections[part.was.index];
      section.header.sh_offset = part.offset;
      section.header.sh_size = section.size();
    } else if (part.was.kind == Kind::kSegmentTable) {
      header.e_phoff = part.offset;
      header.e_phnum = model_.segments.size();
    } else if (part.was.kind == Kind::kSectionTable) {
      const std::size_t count = model_.sections.size();
      const bool large = header.e_shnum == 0 || count >= SHN_LORESERVE;
      header.e_shoff = part.offset;
      header.e_shnum = large ? 0 : count;
      if (large) model_.sections[0].header.sh_size = count;
    }
  }

  Model& model_;
  FileClass class_;
  bool paged_;
  Buffer section_table_;
  Buffer segment_table_;
  std::vector<Placed> placed_;
  std::uint64_t content_size_ = 0;
  std::uint64_t end_ = class_.size_of<Elf64_Ehdr>();
  bool packing_ = false;  // some part has changed its size
};

}  // namespace

std::vector<std::uint64_t> paged_shifts(const Model& model) {
  std::vector<Part> parts = parts_of(model);
  const std::vector<std::uint64_t> shifts = shifts_of(model, parts);
  std::vector<std::uint64_t> by_section(model.sections.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].kind == Kind::kSection) by_section[parts[i].index] = shifts[i];
  }
  return by_section;
}

Buffer write(Model model, Spacing spacing) {
  write_names(model);
  write_symbols(model);
  for (Model::Section& section : model.sections)
    section.convert_relocations(kInMemory, model.file_class());
  return Layout(model, spacing).write();
}

}  // namespace unkern::elf
