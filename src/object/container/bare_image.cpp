#include "object/container/bare_image.h"

#include "object/elf/file.h"
#include "object/elf/model.h"

namespace unkern::container {
namespace {

/// Finds a section table in constant time, and throws nothing at the many headers that have none.
std::optional<elf::SectionTable> find_section_table(Bytes bytes) {
  if (!fits(bytes, 0, sizeof(Elf64_Ehdr))) return {};
  const auto elf_class = read_at<std::uint8_t>(bytes, EI_CLASS, "ELF header");
  if (elf_class != ELFCLASS32 && elf_class != ELFCLASS64) return {};
  const elf::SectionTable table(bytes);
  const Elf64_Ehdr& header = table.header;
  const bool is_sound = header.e_shentsize == elf::FileClass(header).size_of<Elf64_Shdr>() &&
                        header.e_shoff != 0 && fits(bytes, header.e_shoff, header.e_shentsize) &&
                        table.at(0).sh_type == SHT_NULL && table.names_index() < table.count() &&
                        table.count() <= (bytes.size() - header.e_shoff) / header.e_shentsize &&
                        table.at(table.names_index()).sh_type == SHT_STRTAB;
  return is_sound ? std::optional(table) : std::nullopt;
}

}  // namespace

std::optional<ImageKind> kind_of_elf(Bytes bytes) {
  const auto machine = elf::peek_machine(bytes);
  if (machine == EM_CUDA) return ImageKind::kCubin;
  if (machine == EM_AMDGPU) return ImageKind::kAmdgpu;
  return {};
}

std::optional<BareImage> measure_bare_image(Bytes bytes) {
  const auto kind = kind_of_elf(bytes);
  const auto table = kind ? find_section_table(bytes) : std::nullopt;
  if (!kind || !table) return {};

  BareImage image{*kind, table->header_offset(table->count())};
  const auto include = [&](std::uint64_t offset, std::uint64_t size, std::string_view what) {
    if (size != 0)
      image.size = std::max(image.size, offset + slice(bytes, offset, size, what).size());
  };
  try {
    for (std::uint64_t i = 1; i < table->count(); ++i) {
      const elf::Model::Section section{.header = table->at(i)};
      if (section.has_bytes()) include(section.header.sh_offset, section.header.sh_size, "section");
    }
    const Elf64_Ehdr& header = table->header;
    include(header.e_phoff, std::uint64_t{header.e_phnum} * header.e_phentsize, "program headers");
  } catch (const Error& error) {
    image.damage = error.what();
  }
  return image;
}

}  // namespace unkern::container
