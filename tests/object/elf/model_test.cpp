#include "object/elf/model.h"

#include <gmock/gmock.h>

#include "helpers/files.h"
#include "object/elf/file.h"

namespace unkern::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Buffer narrow_cubin() { return fixture("../hosts/small32.cubin"); }

TEST(Model, BothClassesComeBackByteForByte) {
  for (const Buffer& bytes : {plain_cubin(), narrow_cubin()})
    EXPECT_TRUE(elf::write(elf::Model(bytes)) == bytes);
}

// The expected numbers are readelf's.
TEST(Model, ReadsA32BitFile) {
  const Buffer bytes = narrow_cubin();
  const elf::Model model(bytes);
  EXPECT_EQ(model.header.e_flags, 0x230123U);
  EXPECT_EQ(model.segments.at(2).p_flags, Elf64_Word{PF_R | PF_W});
  EXPECT_EQ(model.segments.at(2).p_memsz, 4U);
  EXPECT_EQ(model.symbols.at(6).name, "scale");
  EXPECT_EQ(model.symbols.at(6).entry.st_size, 192U);
  EXPECT_EQ(model.symbols.at(6).section(), model.find(".text.scale"));
  EXPECT_THAT(model.sections[model.find(".rel.text.scale")].relocations(),
              ElementsAre(elf::Relocation{.offset = 0x68, .type = 12, .symbol = 3}));
  EXPECT_TRUE(model.gaps.empty());
}

TEST(Model, A32BitFileGrows) {
  const Buffer bytes = narrow_cubin();
  elf::Model model(bytes);
  const std::size_t text = model.find(".text.scale");
  const std::uint64_t old_size = model.segments[1].p_filesz;
  model.sections[text].resize(model.sections[text].size() + 64);
  const elf::Relocation added[] = {{.offset = 8, .type = 12, .symbol = 3, .addend = -4}};
  const std::size_t table =
      model.add_section(".rela.text.scale", {.sh_type = SHT_RELA}, model.find(".nv.info"));
  model.sections[table].set_relocations(added);

  const Buffer grown = elf::write(std::move(model));
  const elf::Model again(grown);
  const Elf64_Shdr& code = again.sections[text].header;
  EXPECT_THAT(again.sections[table].relocations(), ElementsAre(added[0]));
  EXPECT_EQ(again.sections[table].header.sh_size, sizeof(Elf32_Rela));
  EXPECT_EQ(again.sections[table].header.sh_entsize, sizeof(Elf32_Rela));
  EXPECT_GT(again.segments[1].p_filesz, old_size);
  EXPECT_EQ(again.segments[1].p_offset + again.segments[1].p_filesz, code.sh_offset + code.sh_size);
  EXPECT_EQ(again.header.e_phoff + 4 * sizeof(Elf32_Phdr), grown.size());
}

TEST(Model, RefusesWhatA32BitFileCannotSay) {
  const Buffer bytes = narrow_cubin();
  const auto error_after = [&](const std::function<void(elf::Model&)>& change) {
    elf::Model model(bytes);
    change(model);
    return error_of([&] { elf::write(std::move(model)); });
  };
  EXPECT_THAT(error_after([](elf::Model& model) { model.symbols[6].entry.st_value = 1ULL << 32; }),
              HasSubstr("scale: a number is too large for a 32-bit ELF file"));
  EXPECT_THAT(error_after([](elf::Model& model) {
                const elf::Relocation wide[] = {{.type = 256}};
                model.sections[model.find(".rel.text.scale")].set_relocations(wide);
              }),
              HasSubstr(".rel.text.scale: a number is too large"));
}

}  // namespace
}  // namespace unkern::test
