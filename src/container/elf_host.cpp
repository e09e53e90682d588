// ELF hosts of both classes. A section that grows moves to the end of the file, where in a linked
// file a new segment loads it.

#include <algorithm>

#include "base/fail.h"
#include "container/host.h"
#include "container/host_sections.h"
#include "elf/file.h"

namespace unkern::container {
namespace {

using base::align_up;
using base::Rope;

constexpr std::uint64_t kLargestPage = 0x10000;

// A reference from code falls short of its target by the size of its own field, or a little more.
constexpr std::int64_t kCodeBias = 4;

/// The SHT_REL relocations whose addend is the whole word that they apply to, by machine.
constexpr std::pair<std::uint16_t, std::uint32_t> kWordRelocations[] = {
    {EM_386, R_386_32},    {EM_386, R_386_PC32},   {EM_386, R_386_GOTOFF},
    {EM_ARM, R_ARM_ABS32}, {EM_ARM, R_ARM_GOTOFF},
};

bool is_load(const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; }

class ElfHost : public Host {
 public:
  ElfHost(Bytes file, const elf::File& elf)
      : Host(file), class_(elf.file_class()), header_(read_entry<Elf64_Ehdr>(0)) {
    is_linked_ = header_.e_type != ET_REL;
    for (std::size_t i = 0; i < header_.e_phnum; ++i)
      segments_.push_back(
          read_entry<Elf64_Phdr>(header_.e_phoff + i * class_.size_of<Elf64_Phdr>()));
    std::vector<std::size_t> wrappers;
    for (const elf::Section& section : elf.sections()) {
      const std::size_t index = headers_.size();
      headers_.push_back(read_entry<Elf64_Shdr>(header_offset(index)));
      if (is_fatbin_section(section.name) && section.type != SHT_NOBITS)
        add_section(index, section.name, elf.data(section), headers_.back().sh_addr);
      if (role_of(section.name) == Role::kWrappers) wrappers.push_back(index);
    }
    for (const std::size_t index : wrappers) {
      if (is_linked_) find_pointers(headers_[index]);
    }
    find_own_segment();
  }

  Rope finish(Notes& notes) override {
    if (std::ranges::none_of(sections_, &FatbinSection::grows)) return shorten_sections();
    choose_sections_to_move();
    for (const FatbinSection& section : sections_) vacate(section, notes);
    return is_linked_ ? move_in_program() : move_in_object();
  }

 private:
  template <typename T>
  T read_entry(std::uint64_t offset) const {
    return class_.read<T>(file_, offset, "host file");
  }

  template <typename T>
  void write_entry(std::uint64_t offset, const T& value) {
    splices_.replace(offset, class_.size_of<T>(), Rope(class_.encode(value, "host file")));
  }

  template <typename T, typename Visitor>
  void for_each_entry(std::uint32_t section_type, Visitor visit) const {
    for (const Elf64_Shdr& section : headers_) {
      if (section.sh_type != section_type) continue;
      for (std::uint64_t i = 0; i < section.sh_size / class_.size_of<T>(); ++i) {
        const std::uint64_t offset = section.sh_offset + i * class_.size_of<T>();
        visit(read_entry<T>(offset), offset, section);
      }
    }
  }

  std::uint64_t header_offset(std::size_t section) const {
    return header_.e_shoff + section * header_.e_shentsize;
  }

  std::optional<std::uint64_t> offset_of(std::uint64_t address) const override {
    for (const Elf64_Phdr& segment : segments_) {
      if (is_load(segment) && address - segment.p_vaddr < segment.p_filesz)
        return address - segment.p_vaddr + segment.p_offset;
    }
    return {};
  }

  // Some linkers leave a pointer zero in the file and say it only in a relocation's addend.
  std::uint64_t pointer_at(std::uint64_t address) const {
    const auto addend = addends_.find(address);
    const auto offset = addend != addends_.end() ? addend->second : offset_of(address);
    return offset ? read_entry<Elf64_Addr>(*offset) : 0;
  }

  void find_pointers(const Elf64_Shdr& wrappers) {
    const auto is_relative = [](const auto& entry, const Elf64_Shdr& table) {
      return (table.sh_flags & SHF_ALLOC) != 0 && ELF64_R_SYM(entry.r_info) == 0;
    };
    const auto take = [&](std::uint64_t address, std::uint64_t target) {
      const auto holds_target = [&](const FatbinSection& section) { return section.holds(target); };
      const bool matters = address - wrappers.sh_addr < wrappers.sh_size ||
                           std::ranges::any_of(sections_, holds_target);
      if (matters) relocated_[address] = target;
      return matters;
    };
    for_each_entry<Elf64_Rela>(
        SHT_RELA, [&](const auto& entry, std::uint64_t at, const auto& table) {
          if (is_relative(entry, table) && take(entry.r_offset, entry.r_addend))
            addends_[entry.r_offset] = at + class_.size_of<Elf64_Rel>();
        });
    for_each_entry<Elf64_Rel>(SHT_REL, [&](const auto& entry, std::uint64_t, const auto& table) {
      if (is_relative(entry, table)) take(entry.r_offset, pointer_at(entry.r_offset));
    });
    read_wrappers(base::slice(file_, wrappers.sh_offset, wrappers.sh_size, "wrappers"),
                  wrappers.sh_addr, class_.address_size(),
                  [&](std::uint64_t address) { return pointer_at(address); });
  }

  // One that an earlier patch added: it ends the file, and holds only fatbins and program headers.
  void find_own_segment() {
    for (const Elf64_Phdr& segment : segments_) {
      const auto is_foreign = [&](const Elf64_Shdr& section) {
        return section.sh_offset >= segment.p_offset && section.sh_size != 0 &&
               section_at(section.sh_offset) == nullptr;
      };
      if (!is_load(segment) || segment.p_offset <= header_.e_shoff ||
          segment.p_offset + segment.p_filesz != file_.size() ||
          std::ranges::any_of(headers_, is_foreign)) {
        continue;
      }
      own_segment_ = &segment - segments_.data();
      for (FatbinSection& section : sections_)
        section.was_moved = section.offset >= segment.p_offset;
      return;
    }
  }

  Rope shorten_sections() {
    std::erase_if(sections_, [](const FatbinSection& section) {
      return section.splices.apply().size() == section.size;
    });
    for (FatbinSection& section : sections_) {
      section.new_address = section.address;
      section.new_offset = section.splices.mover();
      headers_[section.index].sh_size = section.new_offset(section.size);
      write_entry(header_offset(section.index), headers_[section.index]);
    }
    if (!sections_.empty()) follow_symbols();
    return splices_.apply();
  }

  // Returns the sections that move, which will lie at `offset` and be loaded at `address`.
  Rope lay_out_tail(std::uint64_t offset, std::uint64_t address) {
    Rope tail;
    for (FatbinSection& section : sections_) {
      const Rope content = section.splices.apply();
      Elf64_Shdr header = headers_[section.index];
      tail.pad_to(align_up(offset + tail.size(), std::min(header.sh_addralign, kLargestPage)) -
                  offset);
      header.sh_offset = offset + tail.size();
      header.sh_addr = section.new_address = is_linked_ ? address + tail.size() : section.address;
      header.sh_size = content.size();
      write_entry(header_offset(section.index), header);
      tail.append(content);
    }
    follow_symbols();
    return tail;
  }

  void follow_symbols() {
    const auto follow = [&](Elf64_Sym symbol, std::uint64_t at, const Elf64_Shdr& /*table*/) {
      const FatbinSection* section = section_numbered(symbol.st_shndx);
      if (section == nullptr) return;
      const std::uint64_t start = symbol.st_value - section->address;
      symbol.st_size = section->new_offset(start + symbol.st_size) - section->new_offset(start);
      symbol.st_value = section->new_address + section->new_offset(start);
      write_entry(at, symbol);
    };
    for_each_entry<Elf64_Sym>(SHT_SYMTAB, follow);
    for_each_entry<Elf64_Sym>(SHT_DYNSYM, follow);
  }

  // A section that is at the end already is written over itself.
  Rope move_in_object() {
    std::uint64_t end = file_.size();
    for (const FatbinSection& section : sections_) {
      if (section.offset + section.size == file_.size()) end = section.offset;
    }
    const Rope tail = lay_out_tail(end, 0);
    follow_relocations();
    splices_.cut_off(end);
    Rope result = splices_.apply();
    result.append(tail);
    return result;
  }

  Elf64_Sym symbol_of(Elf64_Xword info, const Elf64_Shdr& table) const {
    if (table.sh_link >= headers_.size()) return {};
    return read_entry<Elf64_Sym>(headers_[table.sh_link].sh_offset +
                                 ELF64_R_SYM(info) * class_.size_of<Elf64_Sym>());
  }

  void follow_relocations() {
    for_each_entry<Elf64_Rela>(
        SHT_RELA, [&](Elf64_Rela entry, std::uint64_t at, const auto& table) {
          const Elf64_Sym symbol = symbol_of(entry.r_info, table);
          if (const FatbinSection* section = section_numbered(symbol.st_shndx)) {
            entry.r_addend = section->new_addend(symbol.st_value, entry.r_addend, kCodeBias);
            write_entry(at, entry);
          }
        });
    for_each_entry<Elf64_Rel>(SHT_REL, [&](Elf64_Rel entry, std::uint64_t at, const auto& table) {
      const Elf64_Sym symbol = symbol_of(entry.r_info, table);
      const FatbinSection* section = section_numbered(symbol.st_shndx);
      if (section == nullptr) return;
      const std::uint32_t type = ELF64_R_TYPE(entry.r_info);
      if (std::ranges::count(kWordRelocations, std::pair(header_.e_machine, type)) == 0 ||
          table.sh_info >= headers_.size() ||
          (headers_[table.sh_info].sh_flags & SHF_COMPRESSED) != 0) {
        base::fail("relocation at ", base::Hex{at}, ": its addend (type ", type,
                   ") cannot be read, so ", section->name, " cannot grow");
      }
      const std::uint64_t word = headers_[table.sh_info].sh_offset + entry.r_offset;
      splices_.overwrite(word, static_cast<std::int32_t>(section->new_addend(
                                   symbol.st_value, read<std::int32_t>(word), kCodeBias)));
    });
  }

  // The new segment takes the header of a note, which no loader reads: best the one that
  // PT_GNU_PROPERTY repeats. With no note, the headers move into the segment to have room for one
  // more.
  Rope move_in_program() {
    std::uint64_t end = file_.size();
    if (own_segment_) {
      end = segments_[*own_segment_].p_offset;
      segments_.erase(segments_.begin() + static_cast<std::ptrdiff_t>(*own_segment_));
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
    const std::uint64_t table_size = (segments_.size() + 1) * class_.size_of<Elf64_Phdr>();
    const std::uint64_t lead = headers_move ? table_size : 0;
    const Rope sections = lay_out_tail(offset + lead, address + lead);
    const std::uint64_t size = lead + sections.size();
    const auto is_writable = [&](const FatbinSection& section) {
      return (headers_[section.index].sh_flags & SHF_WRITE) != 0;
    };
    const Elf64_Word flags = PF_R | (std::ranges::any_of(sections_, is_writable) ? PF_W : 0);
    segments_.insert(after_loads,
                     {PT_LOAD, flags, offset, address, address, size, size, kLargestPage});

    Buffer table;
    for (Elf64_Phdr& segment : segments_) {
      if (headers_move && segment.p_type == PT_PHDR) {
        segment = {PT_PHDR, PF_R,       offset,     address,
                   address, table_size, table_size, class_.address_size()};
      }
      class_.append(table, segment, "program header");
    }
    if (headers_move) {
      header_.e_phoff = offset;
      header_.e_phnum = segments_.size();
      write_entry(0, header_);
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

  void follow_pointers() {
    const auto follow = [&](std::optional<std::uint64_t> offset) {
      if (offset) write_entry(*offset, new_address(read_entry<Elf64_Addr>(*offset)));
    };
    for (const auto& [slot, fatbin] : wrapped_) {
      follow(offset_of(slot));
      if (const auto addend = addends_.find(slot); addend != addends_.end()) follow(addend->second);
    }
  }

  elf::FileClass class_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> headers_;
  std::vector<Elf64_Phdr> segments_;
  std::optional<std::size_t> own_segment_;
  // Where the addends of relative relocations are, by the address that they fill in.
  std::map<std::uint64_t, std::uint64_t> addends_;
};

}  // namespace

std::unique_ptr<Host> open_elf_host(Bytes file) {
  return std::make_unique<ElfHost>(file, elf::File(file));
}

}  // namespace unkern::container
