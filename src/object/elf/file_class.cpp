#include "object/elf/file_class.h"

#include <tuple>

#include "support/fail.h"

namespace unkern::elf {
namespace {

// Twins give their fields the same names, though not the same order.
template <typename T>
auto fields_of(T& x) {
  if constexpr (requires { x.e_type; }) {
    return std::tie(x.e_type, x.e_machine, x.e_version, x.e_entry, x.e_phoff, x.e_shoff, x.e_flags,
                    x.e_ehsize, x.e_phentsize, x.e_phnum, x.e_shentsize, x.e_shnum, x.e_shstrndx);
  } else if constexpr (requires { x.sh_type; }) {
    return std::tie(x.sh_name, x.sh_type, x.sh_flags, x.sh_addr, x.sh_offset, x.sh_size, x.sh_link,
                    x.sh_info, x.sh_addralign, x.sh_entsize);
  } else if constexpr (requires { x.p_type; }) {
    return std::tie(x.p_type, x.p_flags, x.p_offset, x.p_vaddr, x.p_paddr, x.p_filesz, x.p_memsz,
                    x.p_align);
  } else if constexpr (requires { x.st_name; }) {
    return std::tie(x.st_name, x.st_info, x.st_other, x.st_shndx, x.st_value, x.st_size);
  } else if constexpr (requires { x.r_addend; }) {
    return std::tie(x.r_offset, x.r_addend);
  } else if constexpr (requires { x.r_offset; }) {
    return std::tie(x.r_offset);
  } else {
    return std::tie(x);
  }
}

// A relocation's symbol and type share a field, which each class cuts in another place.
Elf64_Xword convert_info(Elf32_Word info) {
  return ELF64_R_INFO(ELF32_R_SYM(info), ELF32_R_TYPE(info));
}
Elf32_Word convert_info(Elf64_Xword info) {
  return ELF32_R_INFO(ELF64_R_SYM(info), ELF64_R_TYPE(info));
}

template <typename To, typename From>
To convert(const From& from) {
  To to{};
  fields_of(to) = fields_of(from);
  if constexpr (requires { to.e_ident; }) std::ranges::copy(from.e_ident, to.e_ident);
  if constexpr (requires { to.r_info; }) to.r_info = convert_info(from.r_info);
  return to;
}

}  // namespace

template <typename T>
T FileClass::widen(const typename Twin<T>::Type& value) {
  return convert<T>(value);
}

template <typename T>
typename Twin<T>::Type FileClass::narrow(const T& value, std::string_view what) {
  const auto twin = convert<typename Twin<T>::Type>(value);
  if (!std::ranges::equal(bytes_of(convert<T>(twin)), bytes_of(value)))
    fail(printable(what), ": a number is too large for a 32-bit ELF file");
  return twin;
}

#define UNKERN_CONVERTS(T)                              \
  template T FileClass::widen<T>(const Twin<T>::Type&); \
  template Twin<T>::Type FileClass::narrow(const T&, std::string_view)
UNKERN_CONVERTS(Elf64_Addr);
UNKERN_CONVERTS(Elf64_Ehdr);
UNKERN_CONVERTS(Elf64_Shdr);
UNKERN_CONVERTS(Elf64_Phdr);
UNKERN_CONVERTS(Elf64_Sym);
UNKERN_CONVERTS(Elf64_Rel);
UNKERN_CONVERTS(Elf64_Rela);

}  // namespace unkern::elf
