// Sections, symbols and the global offset table are in lld's order, so the distances in the code
// are lld's too. The exception is mergeable strings and constants, which stay as they are written.
//
// The size of each table is known before any address is. So the tables are made twice: once to be
// measured, and again when everything has its place.

#include "target/amdgpu/code_object/linker.h"

#include <numeric>

#include "object/elf/symbol_tables.h"
#include "support/source.h"
#include "target/amdgpu/code_object/references.h"

namespace unkern::amdgpu {
namespace {

using Section = elf::Model::Section;
using LinkedSymbol = elf::Model::Symbol;

constexpr std::uint64_t kPage = 0x1000;
constexpr std::string_view kRelroPadding = ".relro_padding";

/// The order of sections.
enum class Rank : std::uint8_t {
  kNote,
  kTable,
  kConstant,
  kCode,
  kRelro,
  kData,
  kZeros,
  kUnloaded
};

Rank rank_of(const Section& section) {
  constexpr std::string_view kRelro[] = {".data.rel.ro", ".init_array", ".fini_array",
                                         ".dynamic",     ".got",        kRelroPadding};
  const Elf64_Shdr& header = section.header;
  if ((header.sh_flags & SHF_ALLOC) == 0) return Rank::kUnloaded;
  if ((header.sh_flags & SHF_EXECINSTR) != 0) return Rank::kCode;
  if ((header.sh_flags & SHF_WRITE) == 0)
    return header.sh_type == SHT_NOTE       ? Rank::kNote
           : header.sh_type == SHT_PROGBITS ? Rank::kConstant
                                            : Rank::kTable;
  if (std::ranges::count(kRelro, section.name) != 0) return Rank::kRelro;
  return section.has_bytes() ? Rank::kData : Rank::kZeros;
}

// Sections share a segment if this is the same.
Rank segment_of(const Section& section) {
  const Rank rank = rank_of(section);
  return rank == Rank::kZeros ? Rank::kData : std::max(rank, Rank::kConstant);
}

bool is_defined(const LinkedSymbol& symbol) { return symbol.entry.st_shndx != SHN_UNDEF; }

bool is_exported(const LinkedSymbol& symbol) {
  const unsigned visibility = ELF64_ST_VISIBILITY(symbol.entry.st_other);
  return ELF64_ST_BIND(symbol.entry.st_info) != STB_LOCAL &&
         (visibility == STV_DEFAULT || (visibility == STV_PROTECTED && is_defined(symbol)));
}

// Whether a loader may bind it to another module's.
bool is_preemptible(const LinkedSymbol& symbol) {
  return is_exported(symbol) && ELF64_ST_VISIBILITY(symbol.entry.st_other) == STV_DEFAULT;
}

class Linker {
 public:
  Linker(Unlinked object, Linking linking)
      : object_(std::move(object)),
        symbols_(object_.symbols),
        is_lean_(linking == Linking::kLean) {}

  elf::Model run(const TargetId& target, unsigned version) && {
    elf_.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT, kHsaAbi, static_cast<std::uint8_t>(version - 2)},
                   .e_type = ET_DYN,
                   .e_machine = EM_AMDGPU,
                   .e_version = EV_CURRENT,
                   .e_phoff = sizeof(Elf64_Ehdr),
                   .e_flags = target.flags(),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_shentsize = sizeof(Elf64_Shdr)};
    scan_relocations();
    add_tables();
    merge_sections();
    list_symbols();
    write_tables();
    lay_out();
    write_tables();
    for (const Unlinked::Relocation& relocation : object_.relocations) apply(relocation);
    return std::move(elf_);
  }

 private:
  /// Where an input section has gone.
  struct Place {
    std::size_t section = 0;
    std::uint64_t offset = 0;
  };

  Section& named(std::string_view name) { return elf_.sections[indices_.at(name)]; }

  std::uint64_t address_of(std::size_t input, std::uint64_t offset) const {
    return elf_.sections[places_[input].section].header.sh_addr + places_[input].offset + offset;
  }

  std::uint64_t address_of(const LinkedSymbol& symbol) const {
    return address_of(symbol.section(), symbol.entry.st_value);
  }

  bool is_loaded(const Unlinked::Relocation& relocation) const {
    return (object_.sections[relocation.section].header.sh_flags & SHF_ALLOC) != 0;
  }

  // Finds the slots of the global offset table, and all else that the loader fills in.
  void scan_relocations() {
    for (const Unlinked::Relocation& relocation : object_.relocations) {
      const LinkedSymbol& symbol = symbols_[relocation.symbol];
      const bool is_dynamic = relocation.type == kAbs64 || is_through_got(relocation.type);
      if (!is_defined(symbol) && !(is_dynamic && is_preemptible(symbol)))
        blame(relocation.at, "this file does not define `", symbol.name, "`");
      if (is_through_got(relocation.type)) slots_[relocation.symbol] = 0;
      if (is_defined(symbol) && symbol.section() == 0)
        blame(relocation.at, "`", symbol.name, "` is a number, and no address");
      if (!is_dynamic && !is_distance(relocation.type))
        blame(relocation.at, "only the loader knows this address, and it fills in only a .quad; ",
              "use a distance, such as @rel32@lo");
      if (relocation.type != kAbs64 || !is_loaded(relocation)) continue;
      if ((object_.sections[relocation.section].header.sh_flags & SHF_WRITE) == 0)
        blame(relocation.at, "the loader must fill in this address, so it needs a writable ",
              "section, such as .data or .data.rel.ro");
      dynamic_.push_back(relocation);
    }
  }

  void add_tables() {
    const auto add = [&](std::string_view name, Elf64_Word type, Elf64_Xword flags,
                         Elf64_Xword alignment, Elf64_Xword entry_size = 0) {
      const std::size_t index = object_.add_section(name, type, flags, alignment);
      object_.sections[index].header.sh_entsize = entry_size;
      return index;
    };
    constexpr Elf64_Xword kWritable = SHF_ALLOC | SHF_WRITE;
    add(".dynsym", SHT_DYNSYM, SHF_ALLOC, 8, sizeof(Elf64_Sym));
    if (!is_lean_) add(".gnu.hash", SHT_GNU_HASH, SHF_ALLOC, 8);
    add(".hash", SHT_HASH, SHF_ALLOC, 4, sizeof(Elf32_Word));
    add(".dynstr", SHT_STRTAB, SHF_ALLOC, 1);
    if (!dynamic_.empty() || !slots_.empty())
      add(".rela.dyn", SHT_RELA, SHF_ALLOC, 8, sizeof(Elf64_Rela));
    const std::size_t dynamic = add(".dynamic", SHT_DYNAMIC, kWritable, 8, sizeof(Elf64_Dyn));
    if (!slots_.empty()) got_ = add(".got", SHT_PROGBITS, kWritable, 8);
    for (auto& [symbol, slot] : slots_) {
      slot = object_.sections[got_].size();
      object_.sections[got_].resize(slot + sizeof(Elf64_Addr));
      dynamic_.push_back({{slot, kAbs64, symbol}, got_});
    }
    if (!is_lean_) {
      add(kRelroPadding, SHT_NOBITS, kWritable, 1);
      object_.add_symbol("_DYNAMIC", {.st_other = STV_HIDDEN}, dynamic);
    }
    add(".symtab", SHT_SYMTAB, 0, 8, sizeof(Elf64_Sym));
    add(".shstrtab", SHT_STRTAB, 0, 1);
    add(".strtab", SHT_STRTAB, 0, 1);
  }

  void merge_sections() {
    std::vector<Section>& inputs = object_.sections;
    std::vector<std::size_t> order(inputs.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::stable_partition(order, [&](auto i) { return inputs[i].name == kCommonSection; });
    for (Section& input : inputs) input.name = output_name(input.name);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return rank_of(inputs[i]); });
    places_.resize(inputs.size());
    elf_.sections.emplace_back();
    for (const std::size_t i : order) {
      Section& input = inputs[i];
      const auto [found, is_new] = indices_.try_emplace(input.name, elf_.sections.size());
      places_[i].section = found->second;
      if (is_new) {
        input.name = elf_.keep(std::string(input.name));
        elf_.sections.push_back(std::move(input));
        continue;
      }
      Section& output = elf_.sections[found->second];
      Elf64_Shdr& header = output.header;
      header.sh_flags |= input.header.sh_flags;
      header.sh_addralign = std::max(header.sh_addralign, input.header.sh_addralign);
      if (header.sh_entsize != input.header.sh_entsize) header.sh_entsize = 0;
      places_[i].offset = align_up(output.size(), input.header.sh_addralign);
      output.resize(places_[i].offset + input.size());
      if (input.has_bytes())
        std::ranges::copy(input.content.bytes(), output.content.edit().data() + places_[i].offset);
    }
    if (elf_.sections.size() >= SHN_LORESERVE) fail("the image would have too many sections");

    constexpr std::pair<std::string_view, std::string_view> kLinks[] = {
        {".dynsym", ".dynstr"},   {".gnu.hash", ".dynsym"}, {".hash", ".dynsym"},
        {".rela.dyn", ".dynsym"}, {".dynamic", ".dynstr"},  {".symtab", ".strtab"}};
    for (const auto& [from, to] : kLinks) {
      if (indices_.contains(from)) named(from).header.sh_link = indices_.at(to);
    }
    elf_.header.e_shnum = elf_.sections.size();
    elf_.header.e_shstrndx = indices_.at(".shstrtab");
    Section& names = named(".shstrtab");
    for (Section& section : elf_.sections) section.header.sh_name = add_name(names, section.name);
  }

  static Elf64_Word add_name(Section& table, std::string_view name) {
    Buffer& bytes = table.content.edit();
    const Elf64_Word start = bytes.size();
    append(bytes, as_bytes(name));
    bytes.push_back(0);
    return start;
  }

  // Local symbols come first. In the dynamic table, those with one GNU hash bucket are neighbours.
  void list_symbols() {
    std::vector<std::uint32_t> exported;
    for (std::uint32_t i = 0; i < symbols_.size(); ++i) {
      LinkedSymbol& symbol = symbols_[i];
      if (is_exported(symbol)) {
        exported.push_back(i);
      } else if (i == 0 || (is_defined(symbol) && !is_temporary(symbol.name))) {
        symbol.entry.st_info = ELF64_ST_INFO(STB_LOCAL, ELF64_ST_TYPE(symbol.entry.st_info));
        listed_.push_back(i);
      }
    }
    named(".symtab").header.sh_info = listed_.size();
    named(".dynsym").header.sh_info = 1;
    listed_.insert(listed_.end(), exported.begin(), exported.end());
    Section& names = named(".strtab");
    for (const std::uint32_t i : listed_) {
      elf_.symbols.push_back({elf_.keep(std::string(symbols_[i].name))});
      symbols_[i].entry.st_name = add_name(names, symbols_[i].name);
    }

    exported.insert(exported.begin(), 0);
    std::vector<LinkedSymbol> dynamic;
    for (const std::uint32_t i : exported) {
      exports_.push_back({i, add_name(named(".dynstr"), symbols_[i].name)});
      dynamic.push_back(symbols_[i]);
    }
    if (!is_lean_) {
      elf::GnuHashTable gnu = elf::make_gnu_hash_table(dynamic);
      named(".gnu.hash").content = elf::Content(std::move(gnu.content));
      const std::vector<Export> unsorted = exports_;
      for (std::size_t i = 0; i < exports_.size(); ++i) {
        exports_[i] = unsorted[gnu.order[i]];
        dynamic[i] = symbols_[exports_[i].symbol];
      }
    }
    named(".hash").content = elf::Content(elf::make_hash_table(dynamic));
  }

  template <typename Entry>
  void write(std::string_view table, const std::vector<Entry>& entries) {
    named(table).content = elf::Content(to_buffer(bytes_of_all(entries)));
  }

  Elf64_Sym entry_of(std::uint32_t index) const {
    const LinkedSymbol& symbol = symbols_[index];
    Elf64_Sym entry = symbol.entry;
    entry.st_value = address_of(symbol);
    if (symbol.section() != 0) entry.st_shndx = places_[symbol.section()].section;
    return entry;
  }

  void write_tables() {
    for (std::size_t i = 0; i < listed_.size(); ++i) elf_.symbols[i].entry = entry_of(listed_[i]);
    named(".symtab").resize(listed_.size() * sizeof(Elf64_Sym));
    std::vector<Elf64_Sym> entries;
    std::vector<std::uint32_t> numbers(symbols_.size());
    for (const Export& one : exports_) {
      numbers[one.symbol] = entries.size();
      entries.emplace_back(entry_of(one.symbol)).st_name = one.name;
    }
    write(".dynsym", entries);

    std::vector<Elf64_Rela> relocations;
    std::size_t relative = 0;
    for (const Unlinked::Relocation& one : dynamic_) {
      Elf64_Rela& entry = relocations.emplace_back(
          Elf64_Rela{address_of(one.section, one.offset), ELF64_R_INFO(numbers[one.symbol], kAbs64),
                     one.addend});
      if (is_preemptible(symbols_[one.symbol])) continue;
      entry.r_info = kRelative64;
      entry.r_addend += static_cast<std::int64_t>(address_of(symbols_[one.symbol]));
      ++relative;
    }
    std::ranges::sort(relocations, {},
                      [](const Elf64_Rela& one) { return std::pair(one.r_info, one.r_offset); });
    if (!relocations.empty()) write(".rela.dyn", relocations);
    write_dynamic_section(relative);
  }

  void write_dynamic_section(std::size_t relative) {
    std::vector<Elf64_Dyn> entries;
    const auto add = [&](std::string_view name, Elf64_Sxword address, Elf64_Sxword size = 0,
                         Elf64_Sxword entry_size = 0) {
      if (!indices_.contains(name)) return;
      const Section& section = named(name);
      entries.push_back({address, {section.header.sh_addr}});
      if (size != 0) entries.push_back({size, {section.size()}});
      if (entry_size != 0) entries.push_back({entry_size, {section.header.sh_entsize}});
    };
    add(".rela.dyn", DT_RELA, DT_RELASZ, DT_RELAENT);
    if (relative != 0) entries.push_back({DT_RELACOUNT, {relative}});
    add(".dynsym", DT_SYMTAB, 0, DT_SYMENT);
    add(".dynstr", DT_STRTAB, DT_STRSZ);
    add(".gnu.hash", DT_GNU_HASH);
    add(".hash", DT_HASH);
    add(".init_array", DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
    add(".fini_array", DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
    entries.push_back({DT_NULL});
    write(".dynamic", entries);
  }

  // The sections of each segment, and then those that are not loaded.
  std::vector<std::span<Section>> group_sections() {
    std::vector<std::span<Section>> groups;
    for (auto first = elf_.sections.begin() + 1; first != elf_.sections.end();) {
      const auto end = std::find_if(first, elf_.sections.end(), [&](const Section& section) {
        return segment_of(section) != segment_of(*first);
      });
      groups.emplace_back(first, end);
      first = end;
    }
    return groups;
  }

  // A segment starts a page further on, so that the file needs no padding before it.
  void lay_out() {
    std::vector<std::span<Section>> groups = group_sections();
    write_segments(groups);
    std::uint64_t offset = elf_.header.e_phoff + elf_.segments.size() * sizeof(Elf64_Phdr);
    std::uint64_t address = offset;
    for (const std::span<Section> group : groups) {
      const bool has_address = rank_of(group[0]) != Rank::kUnloaded;
      if (group.data() != groups[0].data() && has_address) {
        address += is_lean_ || address % kPage != 0 ? kPage : 0;
        address = align_up(address, group[0].header.sh_addralign);
        offset += (address - offset) % alignment_of(group);
      }
      for (Section& section : group) {
        Elf64_Shdr& header = section.header;
        const std::uint64_t start = has_address ? address : offset;
        const std::uint64_t padding = align_up(start, header.sh_addralign) - start;
        const bool is_padding = section.name == kRelroPadding;
        if (is_padding) section.reserved = align_up(address, kPage) - address;
        header.sh_size = section.size();
        header.sh_addr = has_address ? address + padding : 0;
        header.sh_offset = offset + (section.has_bytes() ? padding : 0);
        if (!is_padding) address += padding + header.sh_size;
        if (section.has_bytes()) offset += padding + header.sh_size;
      }
    }
    elf_.header.e_shoff = align_up(offset, alignof(Elf64_Shdr));
    write_segments(groups);
  }

  static std::uint64_t alignment_of(std::span<const Section> group) {
    std::uint64_t alignment = kPage;
    for (const Section& one : group) alignment = std::max(alignment, one.header.sh_addralign);
    return alignment;
  }

  void write_segments(std::span<const std::span<Section>> groups) {
    std::vector<Elf64_Phdr>& segments = elf_.segments;
    const auto add = [&](Elf64_Word type, Elf64_Word flags, const Elf64_Shdr& first,
                         const Section& last, std::uint64_t alignment) {
      const std::uint64_t size = last.header.sh_addr + last.header.sh_size - first.sh_addr;
      const std::uint64_t stored =
          last.has_bytes() ? size : last.header.sh_offset - first.sh_offset;
      segments.push_back(
          {type, flags, first.sh_offset, first.sh_addr, first.sh_addr, stored, size, alignment});
    };
    const std::uint64_t table = elf_.header.e_phoff;
    const std::uint64_t table_size = segments.size() * sizeof(Elf64_Phdr);
    segments = {{PT_PHDR, PF_R, table, table, table, table_size, table_size, 8}};
    for (const std::span<Section> group : groups.first(groups.size() - 1)) {
      const Rank rank = segment_of(group[0]);
      add(PT_LOAD, PF_R | (rank == Rank::kCode ? PF_X : 0) | (rank > Rank::kCode ? PF_W : 0),
          rank == Rank::kConstant ? Elf64_Shdr{} : group[0].header, group.back(),
          alignment_of(group));
    }
    add(PT_DYNAMIC, PF_R | PF_W, named(".dynamic").header, named(".dynamic"), 8);
    for (const std::span<Section> group : groups) {
      if (is_lean_ || segment_of(group[0]) != Rank::kRelro) continue;
      add(PT_GNU_RELRO, PF_R, group[0].header, group.back(), 1);
      segments.push_back({PT_GNU_STACK, PF_R | PF_W});
    }
    for (const Section& section : groups[0]) {
      if (rank_of(section) == Rank::kNote)
        add(PT_NOTE, PF_R, section.header, section, section.header.sh_addralign);
    }
    elf_.header.e_phnum = segments.size();
  }

  void apply(const Unlinked::Relocation& relocation) {
    const std::uint32_t type = relocation.type;
    if (type == kAbs64 && is_loaded(relocation)) return;
    const Place& place = places_[relocation.section];
    const Field field{type == kRel16                             ? Field::Kind::kBranch
                      : type == kRel64 || type == kAbs64         ? Field::Kind::kWhole
                      : type == kRel32High || type == kGot32High ? Field::Kind::kHigh
                                                                 : Field::Kind::kLow,
                      place.offset + relocation.offset,
                      type == kAbs64 ? 0 : address_of(relocation.section, relocation.offset)};
    const std::uint64_t target = is_through_got(type)
                                     ? address_of(got_, slots_.at(relocation.symbol))
                                     : address_of(symbols_[relocation.symbol]);
    if (!field.write(elf_.sections[place.section].content.edit(), target + relocation.addend))
      blame(relocation.at, "this branch does not reach its target; a branch spans 128 KiB, so ",
            "jump through s_getpc_b64 and s_setpc_b64");
  }

  struct Export {
    std::uint32_t symbol;
    Elf64_Word name;
  };

  Unlinked object_;
  std::vector<LinkedSymbol>& symbols_;
  bool is_lean_;
  elf::Model elf_;
  std::vector<Place> places_;                                  // by input section
  std::unordered_map<std::string_view, std::size_t> indices_;  // of the output sections
  std::size_t got_ = 0;
  std::map<std::uint32_t, std::uint64_t> slots_;  // in that, by symbol
  std::vector<Unlinked::Relocation> dynamic_;
  std::vector<std::uint32_t> listed_;  // in .symtab
  std::vector<Export> exports_;        // in .dynsym
};

}  // namespace

std::size_t Unlinked::add_section(std::string_view name, Elf64_Word type, Elf64_Xword flags,
                                  Elf64_Xword alignment) {
  sections.push_back({name, {.sh_type = type, .sh_flags = flags, .sh_addralign = alignment}});
  return sections.size() - 1;
}

std::uint32_t Unlinked::add_symbol(std::string_view name, const Elf64_Sym& entry,
                                   std::size_t section) {
  symbols.push_back({name, entry});
  if (section != 0) symbols.back().set_section(section);
  return symbols.size() - 1;
}

bool is_part_of(std::string_view name, std::string_view stem) {
  return name == stem || (name.starts_with(stem) && name[stem.size()] == '.');
}

std::string_view output_name(std::string_view name) {
  for (const std::string_view stem : {".text", ".rodata", ".data.rel.ro", ".data", ".bss"}) {
    if (is_part_of(name, stem)) return stem;
  }
  return name == kCommonSection ? ".bss" : name;
}

elf::Model link(Unlinked object, const TargetId& target, unsigned version, Linking linking) {
  return Linker(std::move(object), linking).run(target, version);
}

}  // namespace unkern::amdgpu
