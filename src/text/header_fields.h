// The fields of ELF headers as a module listing names them. The printer and the parser share this.
#pragma once

#include <elf.h>

#include <cstddef>
#include <span>
#include <string_view>

namespace unkern {

struct NamedValue {
  std::string_view name;
  std::uint64_t value;
};

struct HeaderField {
  std::string_view name;
  unsigned first_bit;
  unsigned bits;
  bool hex = false;
  std::span<const NamedValue> names = {};
};

/// Stands before the fields of a 32-bit file.
inline constexpr std::string_view kNarrowFile = "elf32";
inline constexpr NamedValue kFileTypes[] = {{"REL", ET_REL}, {"EXEC", ET_EXEC}, {"DYN", ET_DYN}};
inline constexpr NamedValue kSectionTypes[] = {{"PROGBITS", SHT_PROGBITS},
                                               {"SYMTAB", SHT_SYMTAB},
                                               {"STRTAB", SHT_STRTAB},
                                               {"RELA", SHT_RELA},
                                               {"NOTE", SHT_NOTE},
                                               {"NOBITS", SHT_NOBITS},
                                               {"REL", SHT_REL},
                                               {"HASH", SHT_HASH},
                                               {"GNU_HASH", SHT_GNU_HASH},
                                               {"DYNAMIC", SHT_DYNAMIC},
                                               {"DYNSYM", SHT_DYNSYM},
                                               {"SYMTAB_SHNDX", SHT_SYMTAB_SHNDX},
                                               {"CUDA_INFO", SHT_LOPROC},
                                               {"CUDA_CALLGRAPH", SHT_LOPROC + 1},
                                               {"CUDA_COMPAT_INFO", SHT_LOPROC + 0x86}};
inline constexpr NamedValue kSymbolTypes[] = {
    {"OBJECT", STT_OBJECT}, {"FUNC", STT_FUNC}, {"SECTION", STT_SECTION}};
inline constexpr NamedValue kBindings[] = {{"GLOBAL", STB_GLOBAL}, {"WEAK", STB_WEAK}};
inline constexpr NamedValue kSegmentTypes[] = {
    {"LOAD", PT_LOAD}, {"PHDR", PT_PHDR},           {"DYNAMIC", PT_DYNAMIC},
    {"NOTE", PT_NOTE}, {"GNU_STACK", PT_GNU_STACK}, {"GNU_RELRO", PT_GNU_RELRO}};
inline constexpr NamedValue kSegmentFlags[] = {
    {"R", PF_R}, {"RW", PF_R | PF_W}, {"RX", PF_R | PF_X}};

#define UNKERN_BITS(Type, member) 8 * offsetof(Type, member), 8 * sizeof(Type::member)

inline constexpr HeaderField kFileFields[] = {
    {"type", UNKERN_BITS(Elf64_Ehdr, e_type), false, kFileTypes},
    {"abi", 8 * EI_OSABI, 8, true},
    {"abi_version", 8 * EI_ABIVERSION, 8},
    {"ident_version", 8 * EI_VERSION, 8},
    {"padding", 8 * EI_PAD, 8 * (EI_NIDENT - EI_PAD), true},
    {"version", UNKERN_BITS(Elf64_Ehdr, e_version)},
    {"flags", UNKERN_BITS(Elf64_Ehdr, e_flags), true},
    {"entry", UNKERN_BITS(Elf64_Ehdr, e_entry), true},
    {"header_size", UNKERN_BITS(Elf64_Ehdr, e_ehsize)},
    {"sections", UNKERN_BITS(Elf64_Ehdr, e_shnum)},
    {"sections_at", UNKERN_BITS(Elf64_Ehdr, e_shoff), true},
    {"names", UNKERN_BITS(Elf64_Ehdr, e_shstrndx)},
    {"segments", UNKERN_BITS(Elf64_Ehdr, e_phnum)},
    {"segments_at", UNKERN_BITS(Elf64_Ehdr, e_phoff), true},
    {"segment_size", UNKERN_BITS(Elf64_Ehdr, e_phentsize)},
};

inline constexpr HeaderField kSectionFields[] = {
    {"type", UNKERN_BITS(Elf64_Shdr, sh_type), true, kSectionTypes},
    {"flags", UNKERN_BITS(Elf64_Shdr, sh_flags), true},
    {"link", UNKERN_BITS(Elf64_Shdr, sh_link)},
    {"info", UNKERN_BITS(Elf64_Shdr, sh_info)},
    {"align", UNKERN_BITS(Elf64_Shdr, sh_addralign)},
    {"entry_size", UNKERN_BITS(Elf64_Shdr, sh_entsize)},
    {"address", UNKERN_BITS(Elf64_Shdr, sh_addr), true},
    {"offset", UNKERN_BITS(Elf64_Shdr, sh_offset), true},
    {"size", UNKERN_BITS(Elf64_Shdr, sh_size), true},
    {"name_at", UNKERN_BITS(Elf64_Shdr, sh_name), true},
};

/// A symbol's entry, and its place in the table of large section indices.
struct SymbolEntry {
  Elf64_Sym entry;
  std::uint64_t large_section;
};

inline constexpr HeaderField kSymbolFields[] = {
    {"type", 8 * offsetof(Elf64_Sym, st_info), 4, false, kSymbolTypes},
    {"bind", 8 * offsetof(Elf64_Sym, st_info) + 4, 4, false, kBindings},
    {"other", UNKERN_BITS(Elf64_Sym, st_other), true},
    {"section", UNKERN_BITS(Elf64_Sym, st_shndx)},
    {"large_section", 8 * offsetof(SymbolEntry, large_section), 32},
    {"value", UNKERN_BITS(Elf64_Sym, st_value), true},
    {"size", UNKERN_BITS(Elf64_Sym, st_size), true},
    {"name_at", UNKERN_BITS(Elf64_Sym, st_name), true},
};

inline constexpr HeaderField kSegmentFields[] = {
    {"type", UNKERN_BITS(Elf64_Phdr, p_type), true, kSegmentTypes},
    {"flags", UNKERN_BITS(Elf64_Phdr, p_flags), true, kSegmentFlags},
    {"offset", UNKERN_BITS(Elf64_Phdr, p_offset), true},
    {"size", UNKERN_BITS(Elf64_Phdr, p_filesz), true},
    {"memory_size", UNKERN_BITS(Elf64_Phdr, p_memsz), true},
    {"align", UNKERN_BITS(Elf64_Phdr, p_align)},
    {"address", UNKERN_BITS(Elf64_Phdr, p_vaddr), true},
    {"physical_address", UNKERN_BITS(Elf64_Phdr, p_paddr), true},
};

#undef UNKERN_BITS

}  // namespace unkern
