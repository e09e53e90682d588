// The two classes of ELF file. All other code works on the 64-bit structs, which hold whatever the
// 32-bit ones can; they are converted here, on their way from and to a file.
#pragma once

#include <tuple>

#include <elf.h>

#include "support/bytes.h"
#include "support/fail.h"

namespace unkern::elf {

inline constexpr std::uint32_t kPackedRelocations = 19;  // SHT_RELR, which older headers lack

/// The 32-bit twin of a 64-bit struct, or of an address.
template <typename T>
struct Twin;
// clang-format off
template <> struct Twin<Elf64_Addr> { using Type = Elf32_Addr; };
template <> struct Twin<Elf64_Ehdr> { using Type = Elf32_Ehdr; };
template <> struct Twin<Elf64_Shdr> { using Type = Elf32_Shdr; };
template <> struct Twin<Elf64_Phdr> { using Type = Elf32_Phdr; };
template <> struct Twin<Elf64_Sym>  { using Type = Elf32_Sym; };
template <> struct Twin<Elf64_Rel>  { using Type = Elf32_Rel; };
template <> struct Twin<Elf64_Rela> { using Type = Elf32_Rela; };
// clang-format on

/// Twins give their fields the same names, though not the same order.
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

/// A relocation's symbol and type share a field, which each class cuts in another place.
inline Elf64_Xword convert_info(Elf32_Word info) {
  return ELF64_R_INFO(ELF32_R_SYM(info), ELF32_R_TYPE(info));
}
inline Elf32_Word convert_info(Elf64_Xword info) {
  return ELF32_R_INFO(ELF64_R_SYM(info), ELF64_R_TYPE(info));
}

template <typename To, typename From>
To convert_twin(const From& from) {
  To to{};
  fields_of(to) = fields_of(from);
  if constexpr (requires { to.e_ident; }) std::ranges::copy(from.e_ident, to.e_ident);
  if constexpr (requires { to.r_info; }) to.r_info = convert_info(from.r_info);
  return to;
}

class FileClass {
 public:
  explicit constexpr FileClass(bool is_64_bit) : is_64_bit_(is_64_bit) {}
  explicit FileClass(const Elf64_Ehdr& header)
      : is_64_bit_(header.e_ident[EI_CLASS] != ELFCLASS32) {}

  bool is_64_bit() const { return is_64_bit_; }

  /// How many bytes a T takes in the file.
  template <typename T>
  std::size_t size_of() const {
    return is_64_bit_ ? sizeof(T) : sizeof(typename Twin<T>::Type);
  }

  /// Also the alignment of the file's tables.
  std::size_t address_size() const { return size_of<Elf64_Addr>(); }

  template <typename T>
  T read(Bytes bytes, std::uint64_t offset, std::string_view what) const {
    if (is_64_bit_) return read_at<T>(bytes, offset, what);
    return convert_twin<T>(read_at<typename Twin<T>::Type>(bytes, offset, what));
  }

  /// Throws Error if a field of `value` does not fit a 32-bit file.
  template <typename T>
  void append(Buffer& bytes, const T& value, std::string_view what) const {
    if (is_64_bit_) return unkern::append(bytes, bytes_of(value));
    const auto twin = convert_twin<typename Twin<T>::Type>(value);
    if (!std::ranges::equal(bytes_of(convert_twin<T>(twin)), bytes_of(value)))
      fail(printable(what), ": a number is too large for a 32-bit ELF file");
    unkern::append(bytes, bytes_of(twin));
  }

  template <typename T>
  Buffer encode(const T& value, std::string_view what) const {
    Buffer bytes;
    append(bytes, value, what);
    return bytes;
  }

 private:
  bool is_64_bit_;
};

inline constexpr FileClass kInMemory(/*is_64_bit=*/true);

}  // namespace unkern::elf
