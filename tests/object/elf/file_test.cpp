#include "object/elf/file.h"

#include <gmock/gmock.h>

#include "helpers/files.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

template <typename T>
std::uint32_t append(Buffer& bytes, const T& value) {
  const std::size_t offset = bytes.size();
  bytes.resize(offset + sizeof value);
  std::memcpy(bytes.data() + offset, &value, sizeof value);
  return offset;
}

/// A file whose section count, name table index and one symbol's section all need the extensions.
template <typename Ehdr, typename Shdr, typename Sym>
void check_extended_numbering(std::uint8_t elf_class) {
  constexpr std::uint32_t kCount = 70000;
  constexpr std::uint32_t kLast = kCount - 1;
  Buffer bytes(sizeof(Ehdr));
  const auto names = append(bytes, "\0last\0f");
  const auto symbols = append(bytes, Sym{});
  append(bytes, Sym{.st_name = 6, .st_shndx = SHN_XINDEX});
  const auto indices = append(bytes, std::array{0U, kLast});

  const auto table = append(bytes, Shdr{.sh_size = kCount, .sh_link = kLast});
  append(bytes, Shdr{.sh_type = SHT_SYMTAB,
                     .sh_offset = symbols,
                     .sh_size = 2 * sizeof(Sym),
                     .sh_link = kLast});
  append(bytes,
         Shdr{.sh_type = SHT_SYMTAB_SHNDX, .sh_offset = indices, .sh_size = 8, .sh_link = 1});
  bytes.resize(table + kLast * sizeof(Shdr));
  append(bytes, Shdr{.sh_name = 1, .sh_type = SHT_STRTAB, .sh_offset = names, .sh_size = 8});
  edit<Ehdr>(bytes, 0, [&](Ehdr& header) {
    header = {.e_ident = {0x7f, 'E', 'L', 'F', elf_class, ELFDATA2LSB},
              .e_shoff = table,
              .e_shentsize = sizeof(Shdr),
              .e_shstrndx = SHN_XINDEX};
  });

  const elf::File file(bytes);
  ASSERT_EQ(file.sections().size(), kCount);
  EXPECT_EQ(file.sections().back().name, "last");
  EXPECT_EQ(file.symbols().at(1).name, "f");
  EXPECT_EQ(file.symbols().at(1).section, kLast);
}

TEST(Elf, ExtendedNumbering64) {
  check_extended_numbering<Elf64_Ehdr, Elf64_Shdr, Elf64_Sym>(ELFCLASS64);
}

TEST(Elf, ExtendedNumbering32) {
  check_extended_numbering<Elf32_Ehdr, Elf32_Shdr, Elf32_Sym>(ELFCLASS32);
}

TEST(Elf, ACountIsCheckedBeforeAnythingIsAllocated) {
  Buffer bytes = plain_cubin();
  edit<Elf64_Shdr>(bytes, section_header_offset(bytes, ""),
                   [](auto& first) { first.sh_size = 1ULL << 50; });
  edit<Elf64_Ehdr>(bytes, 0, [](auto& header) { header.e_shnum = 0; });
  EXPECT_THAT(error_of([&] { const elf::File file(bytes); }),
              HasSubstr("1125899906842624 entries run past the end"));
}

}  // namespace
}  // namespace unkern::test
