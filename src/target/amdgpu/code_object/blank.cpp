// The layout is lld's: a segment of tables and descriptors, one of code, and one for .dynamic.

#include "target/amdgpu/code_object/blank.h"

namespace unkern::amdgpu {
namespace {

enum Index : std::uint16_t {
  kNote = 1,
  kDynsym,
  kHash,
  kDynstr,
  kRodata,
  kText,
  kDynamic,
  kSymtab,
  kShstrtab,
  kStrtab
};

constexpr std::uint64_t kPage = 0x1000;
constexpr std::size_t kSegments = 6;
constexpr std::size_t kDynamicEntries = 6;

std::uint32_t hash_of(std::string_view name) {
  std::uint32_t hash = 0;
  for (const unsigned char c : name) {
    hash = (hash << 4) + c;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

class Builder {
 public:
  Builder(const TargetId& target, unsigned version) : target_(target), version_(version) {
    elf_.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT, kHsaAbi, static_cast<std::uint8_t>(version - 2)},
                   .e_type = ET_DYN,
                   .e_machine = EM_AMDGPU,
                   .e_version = EV_CURRENT,
                   .e_phoff = sizeof(Elf64_Ehdr),
                   .e_flags = target.flags(),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = kSegments,
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = kStrtab + 1,
                   .e_shstrndx = kShstrtab};
    add_section("", SHT_NULL, 0, 0);
    add_section(".note", SHT_NOTE, SHF_ALLOC, 4);
    add_section(".dynsym", SHT_DYNSYM, SHF_ALLOC, 8, kDynstr, sizeof(Elf64_Sym)).sh_info = 1;
    add_section(".hash", SHT_HASH, SHF_ALLOC, 4, kDynsym, sizeof(Elf32_Word));
    add_section(".dynstr", SHT_STRTAB, SHF_ALLOC, 1);
    add_section(".rodata", SHT_PROGBITS, SHF_ALLOC, kDescriptorSize);
    add_section(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kEntryAlignment);
    add_section(".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, 8, kDynstr, sizeof(Elf64_Dyn));
    add_section(".symtab", SHT_SYMTAB, 0, 8, kStrtab, sizeof(Elf64_Sym)).sh_info = 1;
    add_section(".shstrtab", SHT_STRTAB, 0, 1);
    add_section(".strtab", SHT_STRTAB, 0, 1);
    for (elf::Model::Section& section : elf_.sections)
      section.header.sh_name = add_string(kShstrtab, section.name);
    elf_.symbols.push_back({"", {.st_name = add_string(kStrtab, "")}});
  }

  elf::Model build(std::span<const BlankFunction> functions) && {
    std::vector<Buffer> entries;
    for (const auto& [name, size, launch] : functions) {
      pad_code(launch ? kEntryAlignment : 4, 0, kNop);
      add_symbol(name, STT_FUNC, kText, Buffer(size, kAbsentCode));
      if (!launch) continue;
      add_symbol(concat(name, kDescriptorSuffix), STT_OBJECT, kRodata, launch->descriptor());
      entries.push_back(to_buffer(launch->metadata()));
    }
    // As much as any processor fetches ahead.
    pad_code(128, 1024, target_.processor->major >= 10 ? kCodeEnd : kNop);
    content(kNote) = make_note(kMetadataNote, make_metadata(entries));
    content(kDynstr) = content(kStrtab);
    content(kHash) = make_hash_table();
    content(kDynsym).resize(elf_.symbols.size() * sizeof(Elf64_Sym));
    content(kSymtab) = content(kDynsym);
    content(kDynamic).resize(kDynamicEntries * sizeof(Elf64_Dyn));
    lay_out();
    write_addresses();
    return std::move(elf_);
  }

 private:
  Buffer& content(Index index) { return elf_.sections[index].content.edit(); }
  const Elf64_Shdr& header(Index index) const { return elf_.sections[index].header; }

  Elf64_Shdr& add_section(std::string_view name, Elf64_Word type, Elf64_Xword flags,
                          Elf64_Xword alignment, Elf64_Word link = 0, Elf64_Xword entry_size = 0) {
    elf_.sections.push_back({name,
                             {.sh_type = type,
                              .sh_flags = flags,
                              .sh_link = link,
                              .sh_addralign = alignment,
                              .sh_entsize = entry_size}});
    return elf_.sections.back().header;
  }

  Elf64_Word add_string(Index table, std::string_view text) {
    const Elf64_Word start = content(table).size();
    append(content(table), as_bytes(text));
    content(table).push_back(0);
    return start;
  }

  void add_symbol(const std::string& name, unsigned type, Index section, Bytes bytes) {
    elf_.symbols.push_back(
        {elf_.keep(name),
         {add_string(kStrtab, name), static_cast<std::uint8_t>(ELF64_ST_INFO(STB_GLOBAL, type)),
          STV_PROTECTED, section, content(section).size(), bytes.size()}});
    append(content(section), bytes);
  }

  void pad_code(std::uint64_t alignment, std::uint64_t more, std::uint32_t word) {
    Buffer& code = content(kText);
    append(code, make_padding(code.size(), align_up(code.size(), alignment) + more, word));
  }

  Buffer make_metadata(const std::vector<Buffer>& entries) const {
    const Buffer version =
        msgpack::array({msgpack::number(1), msgpack::number(version_ == 4 ? 1 : 2)});
    Buffer root =
        msgpack::Value(msgpack::empty_map()).with("amdhsa.kernels", msgpack::array(entries));
    root = msgpack::Value(root).with("amdhsa.target",
                                     msgpack::string("amdgcn-amd-amdhsa--" + target_.name()));
    return msgpack::Value(root).with("amdhsa.version", version);
  }

  // Two counts, the buckets, and a chain for each symbol.
  Buffer make_hash_table() const {
    const Elf32_Word count = elf_.symbols.size();
    std::vector<Elf32_Word> words(2 + 2 * std::size_t{count});
    words[0] = words[1] = count;
    for (Elf32_Word i = 1; i < count; ++i)
      words[2 + count + i] = std::exchange(words[2 + hash_of(elf_.symbols[i].name) % count], i);
    return to_buffer(bytes_of_all(words));
  }

  void lay_out() {
    std::uint64_t offset = sizeof(Elf64_Ehdr) + kSegments * sizeof(Elf64_Phdr);
    for (std::size_t i = kNote; i <= kStrtab; ++i) {
      Elf64_Shdr& section = elf_.sections[i].header;
      section.sh_offset = align_up(offset, section.sh_addralign);
      section.sh_size = elf_.sections[i].size();
      const std::uint64_t pages = i < kText ? 0 : i - kRodata;
      if (i <= kDynamic) section.sh_addr = section.sh_offset + pages * kPage;
      offset = section.sh_offset + section.sh_size;
    }
    elf_.header.e_shoff = align_up(offset, alignof(Elf64_Shdr));
  }

  void write_addresses() {
    const auto segment = [&](Elf64_Word type, Elf64_Word flags, const Elf64_Shdr& of) {
      elf_.segments.push_back({type, flags, of.sh_offset, of.sh_addr, of.sh_addr, of.sh_size,
                               of.sh_size, type == PT_LOAD ? kPage : of.sh_addralign});
    };
    const std::uint64_t table = elf_.header.e_phoff;
    segment(PT_PHDR, PF_R,
            {.sh_addr = table,
             .sh_offset = table,
             .sh_size = kSegments * sizeof(Elf64_Phdr),
             .sh_addralign = 8});
    segment(PT_LOAD, PF_R, {.sh_size = header(kRodata).sh_offset + header(kRodata).sh_size});
    segment(PT_LOAD, PF_R | PF_X, header(kText));
    segment(PT_LOAD, PF_R | PF_W, header(kDynamic));
    segment(PT_DYNAMIC, PF_R | PF_W, header(kDynamic));
    segment(PT_NOTE, PF_R, header(kNote));

    const Elf64_Dyn entries[kDynamicEntries] = {
        {DT_SYMTAB, {header(kDynsym).sh_addr}}, {DT_SYMENT, {sizeof(Elf64_Sym)}},
        {DT_STRTAB, {header(kDynstr).sh_addr}}, {DT_STRSZ, {header(kDynstr).sh_size}},
        {DT_HASH, {header(kHash).sh_addr}},     {DT_NULL}};
    write_at(content(kDynamic), 0, entries, ".dynamic");
    for (std::size_t i = 1; i < elf_.symbols.size(); ++i) {
      Elf64_Sym& entry = elf_.symbols[i].entry;
      entry.st_value += elf_.sections[entry.st_shndx].header.sh_addr;
      write_at(content(kDynsym), i * sizeof entry, entry, ".dynsym");
      if (entry.st_shndx != kRodata) continue;
      // A descriptor's symbol follows its kernel's.
      write_at(content(kRodata), entry.st_value - header(kRodata).sh_addr + kEntryOffsetAt,
               elf_.symbols[i - 1].entry.st_value - entry.st_value, "descriptor");
    }
  }

  const TargetId& target_;
  unsigned version_;
  elf::Model elf_;
};

}  // namespace

CodeObject blank_code_object(const TargetId& target, unsigned version,
                             std::span<const BlankFunction> functions) {
  return CodeObject(Builder(target, version).build(functions));
}

}  // namespace unkern::amdgpu
