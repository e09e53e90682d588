// ELF hosts of both classes. In an object a section grows where it lies; in a linked file it moves
// to a new segment, as object/elf/relayout.h describes.

#include "object/container/host.h"
#include "object/container/host_sections.h"
#include "object/elf/relayout.h"

namespace unkern::container {
namespace {

// A reference from code falls short of its target by the size of its own field, or a little more.
constexpr std::int64_t kCodeBias = 4;

/// The SHT_REL relocations whose addend is the whole word that they apply to, by machine.
constexpr std::pair<std::uint16_t, std::uint32_t> kWordRelocations[] = {
    {EM_386, R_386_32},    {EM_386, R_386_PC32},   {EM_386, R_386_GOTOFF},
    {EM_ARM, R_ARM_ABS32}, {EM_ARM, R_ARM_GOTOFF},
};

/// What objects and linked files share.
class ElfHost : public Host {
 public:
  ElfHost(Bytes file, const elf::File& parsed) : Host(file), elf_(parsed) {
    for (const elf::Section& section : parsed.sections()) {
      const std::size_t index = &section - parsed.sections().data();
      if (is_fatbin_section(section.name) && section.type != SHT_NOBITS)
        add_section(index, section.name, parsed.data(section), elf_.sections[index].sh_addr);
    }
  }

  Rope finish(Notes& /*notes*/) final {
    if (std::ranges::none_of(sections_, &FatbinSection::grows)) return shorten_sections();
    choose_sections_to_move();
    return grow_sections();
  }

 protected:
  virtual Rope grow_sections() = 0;

  void follow_symbols() {
    elf_.for_each_symbol([&](Elf64_Sym symbol, std::uint64_t at, const Elf64_Shdr& /*table*/) {
      const FatbinSection* section = section_numbered(symbol.st_shndx);
      if (section == nullptr) return;
      const std::uint64_t start = symbol.st_value - section->address;
      symbol.st_size = section->new_offset(start + symbol.st_size) - section->new_offset(start);
      symbol.st_value = section->new_address + section->new_offset(start);
      elf_.write(splices_, at, symbol);
    });
  }

  elf::Headers elf_;

 private:
  Rope shorten_sections() {
    std::erase_if(sections_, [](const FatbinSection& section) {
      return section.splices.apply().size() == section.size;
    });
    for (FatbinSection& section : sections_) {
      section.new_address = section.address;
      section.new_offset = section.splices.mover();
      elf_.sections[section.index].sh_size = section.new_offset(section.size);
      elf_.write(splices_, elf_.header_offset(section.index), elf_.sections[section.index]);
    }
    if (!sections_.empty()) follow_symbols();
    return splices_.apply();
  }
};

class ElfObject : public ElfHost {
 public:
  using ElfHost::ElfHost;

 private:
  // The rest of the file is pushed back by a whole number of its largest alignment.
  Rope grow_sections() override {
    std::uint64_t step = elf_.file_class.address_size();
    for (const Elf64_Shdr& section : elf_.sections)
      step = std::clamp(section.sh_addralign, step, elf::kLargestPage);
    for (FatbinSection& section : sections_) {
      section.new_address = section.address;
      Rope content = section.splices.apply();
      content.fill(section.size, step);
      splices_.replace(section.offset, section.size, std::move(content));
    }
    follow_symbols();
    follow_relocations();

    const auto moved = splices_.mover();
    for (std::size_t i = 1; i < elf_.sections.size(); ++i) {
      Elf64_Shdr header = elf_.sections[i];
      if (const FatbinSection* section = section_numbered(i))
        header.sh_size = section->new_offset(section->size);
      header.sh_offset = moved(header.sh_offset);
      elf_.write(splices_, elf_.header_offset(i), header);
    }
    Elf64_Ehdr header = elf_.header;
    header.e_shoff = moved(header.e_shoff);
    elf_.write(splices_, 0, header);
    return splices_.apply();
  }

  void follow_relocations() {
    elf_.for_each_entry<Elf64_Rela>(
        SHT_RELA, [&](Elf64_Rela entry, std::uint64_t at, const auto& table) {
          const Elf64_Sym symbol = elf_.symbol_of(entry.r_info, table);
          if (const FatbinSection* section = section_numbered(symbol.st_shndx)) {
            entry.r_addend = section->new_addend(symbol.st_value, entry.r_addend, kCodeBias);
            elf_.write(splices_, at, entry);
          }
        });
    elf_.for_each_entry<Elf64_Rel>(
        SHT_REL, [&](Elf64_Rel entry, std::uint64_t at, const auto& table) {
          const Elf64_Sym symbol = elf_.symbol_of(entry.r_info, table);
          const FatbinSection* section = section_numbered(symbol.st_shndx);
          if (section == nullptr) return;
          const std::uint32_t type = ELF64_R_TYPE(entry.r_info);
          if (std::ranges::count(kWordRelocations, std::pair(elf_.header.e_machine, type)) == 0 ||
              table.sh_info >= elf_.sections.size() ||
              (elf_.sections[table.sh_info].sh_flags & SHF_COMPRESSED) != 0) {
            fail("relocation at ", Hex{at}, ": its addend (type ", type, ") cannot be read, so ",
                 section->name, " cannot grow");
          }
          const std::uint64_t word = elf_.sections[table.sh_info].sh_offset + entry.r_offset;
          splices_.overwrite(word, static_cast<std::int32_t>(section->new_addend(
                                       symbol.st_value, read<std::int32_t>(word), kCodeBias)));
        });
  }
};

class ElfProgram : public ElfHost {
 public:
  ElfProgram(Bytes file, elf::File parsed) : ElfHost(file, parsed), parsed_(std::move(parsed)) {
    is_linked_ = true;
    can_search_code_ = elf::can_search_code(elf_.header.e_machine);
    std::vector<Elf64_Shdr> wrappers;
    for (std::size_t i = 0; i < elf_.sections.size(); ++i) {
      const elf::Section& section = parsed_.sections()[i];
      if (is_vacated(section.name)) add_remnant(parsed_.data(section), elf_.sections[i].sh_addr);
      if (role_of(section.name) == Role::kWrappers) wrappers.push_back(elf_.sections[i]);
    }
    for (FatbinSection& section : sections_) {
      section.was_moved = was_moved(section);
      section.adjoins_data = !section.was_moved && adjoins_data(section);
    }
    read_relocations(wrappers);
    for (const Elf64_Shdr& section : wrappers) {
      read_wrappers(slice(file_, section.sh_offset, section.sh_size, "wrappers"), section.sh_addr,
                    elf_.file_class.address_size(),
                    [&](std::uint64_t address) { return pointer_at(address); });
    }
  }

 private:
  /// A pointer that the loader fills in.
  struct Relocated {
    std::uint64_t target;
    std::optional<std::uint64_t> addend_offset;
    std::uint64_t symbol = 0;  // the address to which the addend is added
  };

  static std::string vacated_name(const FatbinSection& section) {
    return kVacatedMark + std::string(section.name.substr(1));
  }

  // Up to version 0.2, unkern left no header behind. But it gave the section a segment of its own,
  // and put the section table out of the order of addresses, which linkers keep.
  bool was_moved(const FatbinSection& section) const {
    if (parsed_.find(vacated_name(section)) != nullptr) return true;
    const auto segment = std::ranges::find_if(elf_.segments, [&](const Elf64_Phdr& s) {
      return elf::is_load(s) && elf::spans(s, section.address);
    });
    if (segment == elf_.segments.end()) return false;
    bool is_out_of_order = false;
    for (std::size_t i = 0; i < elf_.sections.size(); ++i) {
      const Elf64_Shdr& other = elf_.sections[i];
      if (!elf::is_allocated(other) || other.sh_type != SHT_PROGBITS ||
          section_numbered(i) != nullptr || elf_.names[i].starts_with(kVacatedMark))
        continue;
      if (elf::spans(*segment, other.sh_addr)) return false;
      is_out_of_order |= i > section.index && other.sh_addr < section.address;
    }
    return is_out_of_order;
  }

  bool adjoins_data(const FatbinSection& section) const {
    return std::ranges::any_of(elf_.sections, [&](const Elf64_Shdr& other) {
      return elf::is_allocated(other) && other.sh_size != 0 &&
             other.sh_addr + other.sh_size == section.address;
    });
  }

  std::optional<std::uint64_t> offset_of(std::uint64_t address) const override {
    return elf_.offset_of(address);
  }

  std::uint64_t word_at(std::uint64_t address) const {
    const std::optional<std::uint64_t> offset = offset_of(address);
    return offset ? elf_.read<Elf64_Addr>(*offset) : 0;
  }

  // Some linkers leave a pointer zero in the file and say it only in a relocation's addend.
  std::uint64_t pointer_at(std::uint64_t address) const {
    const auto found = relocated_.find(address);
    return found != relocated_.end() ? found->second.target : word_at(address);
  }

  // Keeps those that apply to wrappers, or lead to a fatbin section or to a remnant of one.
  void read_relocations(const std::vector<Elf64_Shdr>& wrappers) {
    std::vector<Elf64_Shdr> targets;
    for (std::size_t i = 0; i < elf_.sections.size(); ++i) {
      if (section_numbered(i) != nullptr || is_vacated(parsed_.sections()[i].name))
        targets.push_back(elf_.sections[i]);
    }
    const auto reach = [](const std::vector<Elf64_Shdr>& sections, std::uint64_t address) {
      return std::ranges::any_of(
          sections, [&](const Elf64_Shdr& s) { return address - s.sh_addr <= s.sh_size; });
    };
    const auto take = [&](std::uint64_t place, const Relocated& pointer) {
      if (reach(targets, pointer.target) || reach(wrappers, place)) relocated_[place] = pointer;
    };
    // Only one that names no symbol, or one in a fatbin section, is known to give an address here.
    const auto base_of = [&](Elf64_Xword info,
                             const Elf64_Shdr& table) -> std::optional<std::uint64_t> {
      if (!elf::is_allocated(table)) return {};
      if (ELF64_R_SYM(info) == 0) return 0;
      const Elf64_Sym symbol = elf_.symbol_of(info, table);
      return section_numbered(symbol.st_shndx) != nullptr ? std::optional(symbol.st_value)
                                                          : std::nullopt;
    };
    elf_.for_each_entry<Elf64_Rela>(
        SHT_RELA, [&](const Elf64_Rela& entry, std::uint64_t at, const Elf64_Shdr& table) {
          if (const auto base = base_of(entry.r_info, table)) {
            take(entry.r_offset,
                 {*base + entry.r_addend, at + elf_.file_class.size_of<Elf64_Rel>(), *base});
          }
        });
    elf_.for_each_entry<Elf64_Rel>(
        SHT_REL, [&](const Elf64_Rel& entry, std::uint64_t /*at*/, const Elf64_Shdr& table) {
          if (const auto base = base_of(entry.r_info, table))
            take(entry.r_offset, {*base + word_at(entry.r_offset), {}, *base});
        });
    // An even entry is an address. An odd one is a bitmap of the words that follow the last.
    const std::size_t word = elf_.file_class.address_size();
    std::uint64_t next = 0;
    elf_.for_each_entry<Elf64_Addr>(
        elf::kPackedRelocations, [&](std::uint64_t entry, std::uint64_t /*at*/, const Elf64_Shdr&) {
          const bool is_bitmap = entry % 2 == 1;
          std::uint64_t place = is_bitmap ? next : entry;
          next = place + (is_bitmap ? word * 8 - 1 : 1) * word;
          for (std::uint64_t bits = is_bitmap ? entry / 2 : 1; bits != 0;
               bits /= 2, place += word) {
            if (bits % 2 == 1) take(place, {word_at(place)});
          }
        });
  }

  std::vector<Reference> find_references(std::uint64_t first, std::uint64_t last) const override {
    std::vector<Reference> found;
    for (const auto& [place, pointer] : relocated_) {
      if (pointer.target >= first && pointer.target <= last)
        found.push_back({Reference::Kind::kPointer, place, pointer.target});
    }
    elf::ReferenceSearch search{elf_.header.e_machine, first, last, elf_.header.e_type == ET_EXEC};
    for (const std::string_view name : {".got", ".got.plt"}) {
      if (const elf::Section* got = parsed_.find(name))
        search.got = elf_.sections[got - parsed_.sections().data()].sh_addr;
    }
    for (std::size_t i = 0; i < elf_.sections.size(); ++i) {
      const Elf64_Shdr& header = elf_.sections[i];
      const elf::Section& section = parsed_.sections()[i];
      if (!elf::is_allocated(header) || header.sh_type != SHT_PROGBITS) continue;
      if ((header.sh_flags & SHF_EXECINSTR) != 0) {
        elf::search_code(search, parsed_.data(section), header.sh_addr, found);
      } else if (!is_fatbin_section(section.name) && !is_vacated(section.name)) {
        elf::search_data(search, parsed_.data(section), header.sh_addr,
                         elf_.file_class.address_size(), found);
      }
    }
    return found;
  }

  void set_pointer(std::uint64_t place, std::uint64_t target) override {
    const auto found = relocated_.find(place);
    const Relocated old = found != relocated_.end() ? found->second : Relocated{word_at(place)};
    const Elf64_Addr addend = target - (old.symbol != 0 ? new_address(old.symbol) : 0);
    if (old.addend_offset) elf_.write(splices_, *old.addend_offset, addend);
    const std::optional<std::uint64_t> offset = offset_of(place);
    if (offset && word_at(place) == old.target - old.symbol) elf_.write(splices_, *offset, addend);
  }

  Rope grow_sections() override {
    std::vector<elf::SectionMove> moves;
    for (FatbinSection& section : sections_) {
      Range kept = vacate(section);
      // Some tools drop an empty section.
      if (kept.end == 0 && !section.was_moved) kept.end = 1;
      moves.push_back({section.index, section.splices.apply(), kept.start, kept.end - kept.start,
                       vacated_name(section)});
    }
    const elf::Relayout layout(elf_, moves);
    for (FatbinSection& section : sections_) section.new_address = layout.address_of(section.index);
    follow_symbols();
    follow_references();
    return layout.write(splices_);
  }

  elf::File parsed_;
  std::map<std::uint64_t, Relocated> relocated_;  // by their own address
};

}  // namespace

std::unique_ptr<Host> open_elf_host(Bytes file) {
  elf::File parsed(file);
  if (parsed.header().e_type == ET_REL) return std::make_unique<ElfObject>(file, parsed);
  return std::make_unique<ElfProgram>(file, std::move(parsed));
}

}  // namespace unkern::container
