#include "object/container/bare_image.h"

#include "object/elf/file.h"
#include "object/elf/model.h"
#include "support/fail.h"

namespace unkern::container {
namespace {

/// Finds a section table in constant time, and throws nothing at the many headers that have none.
class SectionTable {
 public:
  explicit SectionTable(Bytes bytes) : bytes_(bytes) {
    if (!fits(bytes, 0, sizeof(Elf64_Ehdr))) return;
    const auto elf_class = read_at<std::uint8_t>(bytes, EI_CLASS, "ELF header");
    if (elf_class != ELFCLASS32 && elf_class != ELFCLASS64) return;
    class_ = elf::FileClass(elf_class == ELFCLASS64);
    header_ = class_.read<Elf64_Ehdr>(bytes, 0, "ELF header");
    if (header_.e_shentsize != class_.size_of<Elf64_Shdr>() || header_.e_shoff == 0 ||
        !fits(bytes, header_.e_shoff, header_.e_shentsize))
      return;

    // Numbers that are too large for the ELF header are kept in section 0.
    const Elf64_Shdr first = at(0);
    const std::uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
    const std::uint32_t names =
        header_.e_shstrndx == SHN_XINDEX ? first.sh_link : header_.e_shstrndx;
    if (first.sh_type == SHT_NULL && names < count &&
        count <= (bytes.size() - header_.e_shoff) / header_.e_shentsize &&
        at(names).sh_type == SHT_STRTAB)
      count_ = count;
  }

  /// Zero if there is no table.
  std::uint64_t count() const { return count_; }
  std::uint64_t end() const { return offset_of(count_); }
  const Elf64_Ehdr& header() const { return header_; }

  Elf64_Shdr at(std::uint64_t index) const {
    return class_.read<Elf64_Shdr>(bytes_, offset_of(index), "section table");
  }

 private:
  std::uint64_t offset_of(std::uint64_t index) const {
    return header_.e_shoff + index * header_.e_shentsize;
  }

  Bytes bytes_;
  elf::FileClass class_ = elf::kInMemory;
  Elf64_Ehdr header_{};
  std::uint64_t count_ = 0;
};

}  // namespace

std::optional<ImageKind> kind_of_elf(Bytes bytes) {
  const auto machine = elf::peek_machine(bytes);
  if (machine == EM_CUDA) return ImageKind::kCubin;
  if (machine == EM_AMDGPU) return ImageKind::kAmdgpu;
  return {};
}

std::optional<BareImage> measure_bare_image(Bytes bytes) {
  const auto kind = kind_of_elf(bytes);
  if (!kind) return {};
  const SectionTable table(bytes);
  if (table.count() == 0) return {};
  BareImage image{*kind, table.end()};
  const auto include = [&](std::uint64_t offset, std::uint64_t size, std::string_view what) {
    if (size != 0)
      image.size = std::max(image.size, offset + slice(bytes, offset, size, what).size());
  };
  try {
    for (std::uint64_t i = 1; i < table.count(); ++i) {
      const elf::Model::Section section{.header = table.at(i)};
      if (section.has_bytes()) include(section.header.sh_offset, section.header.sh_size, "section");
    }
    const Elf64_Ehdr& header = table.header();
    include(header.e_phoff, std::uint64_t{header.e_phnum} * header.e_phentsize, "program headers");
  } catch (const Error& error) {
    image.damage = error.what();
  }
  return image;
}

}  // namespace unkern::container
