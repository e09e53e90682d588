// The two classes of ELF file. All other code works on the 64-bit structs, which hold whatever the
// 32-bit ones can; they are converted here, on their way from and to a file.
#pragma once

#include <elf.h>

#include "support/bytes.h"

namespace unkern::elf {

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
    return widen<T>(read_at<typename Twin<T>::Type>(bytes, offset, what));
  }

  /// Throws Error if a field of `value` does not fit a 32-bit file.
  template <typename T>
  void append(Buffer& bytes, const T& value, std::string_view what) const {
    if (is_64_bit_) return unkern::append(bytes, bytes_of(value));
    unkern::append(bytes, bytes_of(narrow(value, what)));
  }

  template <typename T>
  Buffer encode(const T& value, std::string_view what) const {
    Buffer bytes;
    append(bytes, value, what);
    return bytes;
  }

 private:
  template <typename T>
  static T widen(const typename Twin<T>::Type& value);
  template <typename T>
  static typename Twin<T>::Type narrow(const T& value, std::string_view what);

  bool is_64_bit_;
};

inline constexpr FileClass kInMemory(/*is_64_bit=*/true);

}  // namespace unkern::elf
