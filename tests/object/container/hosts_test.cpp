// Each fixture is tests/fixtures/src/host.c: two fatbins of one image each, and two wrappers.

#include <ar.h>

#include "object/container/coff.h"
#include "object/container/repacking.h"
#include "object/elf/model.h"
#include "support/text.h"

namespace unkern::test {
namespace {

namespace coff = container::coff;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The images of the fatbins that the two wrappers at `wrappers` in `memory` point to.
std::vector<Buffer> registered(Bytes memory, std::uint64_t base, std::size_t wrappers,
                               std::size_t pointer_size) {
  std::vector<Buffer> images;
  for (std::size_t i = 0; i < 2; ++i) {
    const std::size_t slot = wrappers + i * (8 + 2 * pointer_size) + 8;
    const std::uint32_t start = read_at<std::uint32_t>(memory, slot, "pointer") - base;
    EXPECT_EQ(start % 8, 0U);
    const auto header = container::read_fatbin_header(memory, start);
    const Bytes fatbin = slice(memory, start, sizeof header + header.entries_size, "fatbin");
    images.push_back(images_in(fatbin).at(0));
  }
  return images;
}

void load(Buffer& memory, std::uint64_t address, Bytes bytes) {
  memory.resize(std::max(memory.size(), address + bytes.size()));
  std::ranges::copy(bytes, memory.data() + address);
}

std::vector<Buffer> load_elf(Bytes file) {
  const elf::Model model(file);
  Buffer memory;
  for (const Elf64_Phdr& segment : model.segments) {
    if (segment.p_type != PT_LOAD) continue;
    EXPECT_EQ((segment.p_vaddr - segment.p_offset) % segment.p_align, 0U);
    load(memory, segment.p_vaddr, slice(file, segment.p_offset, segment.p_filesz, "segment"));
  }
  return registered(memory, 0, model.sections[model.find(".nvFatBinSegment")].header.sh_addr, 4);
}

// An object's wrappers hold offsets into the fatbins' section, so that is linked at address 0.
std::vector<Buffer> link(Bytes fatbins, Bytes wrappers, std::size_t pointer_size) {
  Buffer memory(fatbins.begin(), fatbins.end());
  append(memory, wrappers);
  return registered(memory, 0, fatbins.size(), pointer_size);
}

std::vector<Buffer> link_elf(Bytes file) {
  const elf::Model model(file);
  return link(model.sections[model.find(".nv_fatbin")].content.bytes(),
              model.sections[model.find(".nvFatBinSegment")].content.bytes(), 4);
}

const coff::Section& section_of(const coff::File& file, std::string_view name) {
  const auto found = std::ranges::find(file.sections(), name, &coff::Section::name);
  return file.sections().at(found - file.sections().begin());
}

/// The symbol of the second fatbin, if there are symbols, must point to one.
void check_symbols(const coff::File& file) {
  int count = 0;
  for (const coff::Symbol& symbol : file.symbols()) {
    if (symbol.section >= file.sections().size() || symbol.value == 0) continue;
    const coff::Section& home = file.sections()[symbol.section];
    if (home.name.starts_with(".nv_fatb") && fits(home.data, symbol.value, 0))
      count += container::has_fatbin_magic(home.data.subspan(symbol.value)) ? 1 : 0;
  }
  EXPECT_EQ(count, file.symbols().empty() ? 0 : 1);
}

std::vector<Buffer> link_coff(Bytes bytes) {
  const coff::File file(bytes);
  check_symbols(file);
  const coff::Section& wrappers = section_of(file, ".nvFatBinSegment");
  EXPECT_EQ(file.relocations(wrappers).at(0).offset, 8U);
  return link(section_of(file, ".nv_fatbin").data, wrappers.data,
              file.machine() == coff::kI386 ? 4 : 8);
}

std::uint32_t checksum_of(Buffer bytes) {
  edit<coff::LoaderHeader>(bytes, coff::File(bytes).linked().value().header_offset,
                           [](auto& header) { header.checksum = 0; });
  return coff::file_checksum(Rope(Bytes(bytes)));
}

/// Holds the file to the rules of the PE specification.
std::vector<Buffer> load_pe(Bytes bytes) {
  const coff::File file(bytes);
  check_symbols(file);
  const coff::Linked& linked = file.linked().value();
  Buffer memory(linked.header.section_alignment);
  for (const auto& [name, header, data] : file.sections()) {
    EXPECT_EQ(header.address, memory.size()) << name;
    EXPECT_EQ((header.offset | header.size) % linked.header.file_alignment, 0U) << name;
    load(memory, header.address, data);
    memory.resize(align_up(header.address + header.loaded_size, linked.header.section_alignment));
  }
  EXPECT_EQ(linked.header.loaded_size, memory.size());
  EXPECT_THAT(linked.header.checksum,
              testing::AnyOf(0U, checksum_of({bytes.begin(), bytes.end()})));
  return registered(memory, linked.base, section_of(file, ".nvFatBi").header.address,
                    linked.address_size);
}

using Loader = std::vector<Buffer> (*)(Bytes);
constexpr std::pair<const char*, Loader> kHosts[] = {
    {"i386", load_elf},     {"i386.so", load_elf}, {"arm.so", load_elf},
    {"i386.o", link_elf},   {"arm.o", link_elf},   {"x86.obj", link_coff},
    {"x64.obj", link_coff}, {"x86.dll", load_pe},  {"x64.exe", load_pe},
};

TEST(Hosts, WrappersFollowFatbinsThatGrowAndShrink) {
  const std::pair<std::size_t, std::size_t> steps[] = {
      {0, 100}, {0, 5001}, {1, 7000}, {0, 9002}, {0, 10}};
  for (const auto& [name, loader] : kHosts) {
    SCOPED_TRACE(name);
    Buffer file = host_fixture(name);
    std::vector<Buffer> expected(2, plain_cubin());
    EXPECT_TRUE(loader(file) == expected);
    for (const auto& [index, size] : steps) {
      std::vector<std::string> notes;
      file = with_image(file, index, expected[index] = noise(size), &notes);
      EXPECT_TRUE(images_in(file) == expected) << size;
      EXPECT_TRUE(loader(file) == expected) << size;
      EXPECT_THAT(notes, IsEmpty());
    }
    // Each move has taken the place of the one before.
    EXPECT_LT(file.size(), host_fixture(name).size() + 18000);
  }
}

TEST(Hosts, A32BitProgramPrintsTheNewCode) {
  const Scratch scratch;
  const auto run = [&](const Buffer& program) {
    const std::string path = scratch.write("program", program);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return std::system((path + " > " + scratch.path("out") + " 2>&1").c_str()) == 0;
  };
  if (!run(host_fixture("i386"))) GTEST_SKIP() << "this system does not run i386 programs";
  ASSERT_TRUE(run(with_image(host_fixture("i386"), 0, noise(9000))));
  EXPECT_THAT(images_in(as_bytes(read_text(scratch.path("out")))),
              ElementsAre(noise(9000), plain_cubin()));
}

TEST(Hosts, AnAddendThatCannotBeReadIsRefused) {
  Buffer arm = host_fixture("arm.o");
  const elf::Model model(arm);
  edit<Elf32_Rel>(arm, model.sections[model.find(".rel.nvFatBinSegment")].header.sh_offset,
                  [](auto& entry) {
                    entry.r_info = ELF32_R_INFO(ELF32_R_SYM(entry.r_info), R_ARM_MOVW_ABS_NC);
                  });
  EXPECT_THAT(refusal_to_grow(arm), HasSubstr("its addend (type 43) cannot be read"));

  Buffer x86 = host_fixture("x86.obj");
  x86[section_of(coff::File(x86), ".nvFatBinSegment").header.relocations_offset + 8] = 0xd;
  EXPECT_THAT(refusal_to_grow(x86), HasSubstr("its addend (type 13) cannot be read"));
}

TEST(Hosts, APointerOutsideTheWrappersKeepsTheOldBytes) {
  for (const char* name : {"i386.so", "x86.dll"}) {
    Buffer file = host_fixture(name);
    file[as_text(file).rfind("\xb1\x43\x62\x46")] = 0;  // the second is no wrapper any more
    const Buffer grown = with_image(file, 0, noise(9000));
    const std::size_t second = container::find_fatbin(file, container::find_fatbin(file, 0) + 1);
    const Buffer fatbin = fixture("zstd.fatbin");
    EXPECT_TRUE(std::ranges::equal(Bytes(grown).subspan(second, fatbin.size()), fatbin)) << name;
    EXPECT_THAT(images_in(grown), ElementsAre(noise(9000), plain_cubin())) << name;
    EXPECT_THAT(error_of([&] { with_image(grown, 1, noise(16)); }),
                HasSubstr("the program reads the copy from before an earlier patch"));
  }
}

// Whatever a header says, the answer is a file or an Error.
TEST(Hosts, SurviveDamage) {
  std::mt19937 random(1);
  const Buffer image = noise(3000);
  for (const auto& [name, loader] : kHosts) {
    const Buffer sound = host_fixture(name);
    int refused = 0;
    for (int i = 0; i < 200; ++i) {
      Buffer file = sound;
      for (int j = 0; j < 6; ++j) {
        const std::size_t at = random() % 700;
        file[i % 2 == 0 ? at : file.size() - 1 - at] = random();
      }
      const container::Contents contents = container::find_contents(file);
      const auto repack = [&] { container::repack(file, contents, {{0, {image, false}}}); };
      if (!contents.damage.empty() || contents.images.empty() || error_of(repack) != "no error")
        ++refused;
    }
    EXPECT_THAT(refused, testing::AllOf(testing::Gt(0), testing::Lt(200))) << name;
  }
}

TEST(Windows, ChecksumsAreThoseOfTheToolsThatMadeTheFixtures) {
  const Buffer program = host_fixture("x64.exe");
  EXPECT_EQ(checksum_of(program), coff::File(program).linked().value().header.checksum);

  const Buffer object = host_fixture("x86.obj");
  const auto definition = [](const Buffer& bytes) {
    const coff::File file(bytes);
    return read_at<coff::SectionDefinition>(bytes, file.symbol(6).offset + file.symbol_size(), "");
  };
  const Buffer grown = with_image(object, 0, noise(9000));
  const Bytes section = section_of(coff::File(grown), ".nv_fatbin").data;
  EXPECT_EQ(definition(object).checksum,
            coff::section_checksum(section_of(coff::File(object), ".nv_fatbin").data));
  EXPECT_EQ(definition(grown).checksum, coff::section_checksum(section));
  EXPECT_EQ(definition(grown).size, section.size());
}

TEST(Windows, ASignatureIsRemovedWithANote) {
  const Buffer plain = host_fixture("x86.dll");
  const Bytes directories = coff::File(plain).linked().value().directories;
  Buffer with_signature = plain;
  append(with_signature, noise(64));
  edit<coff::Directory>(
      with_signature,
      directories.data() - plain.data() + coff::Directory::kSignature * sizeof(coff::Directory),
      [&](auto& entry) {
        entry = {static_cast<std::uint32_t>(plain.size()), 64};
      });
  for (const std::size_t size : {100, 9000}) {
    std::vector<std::string> notes;
    EXPECT_TRUE(with_image(with_signature, 0, noise(size), &notes) ==
                with_image(plain, 0, noise(size)));
    EXPECT_THAT(notes, ElementsAre(HasSubstr("signature no longer holds, and is removed")));
  }
}

TEST(Windows, ExportsFollow) {
  const Buffer grown = with_image(host_fixture("x64.exe"), 0, noise(9000));
  const coff::File file(grown);
  const coff::Section& fatbins = section_of(file, ".nv_fatb");
  const std::uint32_t second = fatbins.header.address + container::find_fatbin(fatbins.data, 1);
  EXPECT_THAT(as_text(section_of(file, ".edata").data), HasSubstr(as_text(bytes_of(second))));
}

TEST(Windows, AMovedSectionKeepsTheNumbersOfItsImages) {
  Buffer file = host_fixture("x86.dll");
  const coff::File headers(file);
  const Buffer later = fixture("parameters.fatbin");
  edit<coff::SectionHeader>(file, headers.header_offset(3), [&](auto& header) {
    header.size = header.loaded_size = header.size + 1024;
    header.flags &= ~coff::SectionHeader::kDiscardable;
  });
  append(file, later);
  file.resize(align_up(file.size(), 512));
  EXPECT_THAT(images_in(with_image(file, 0, noise(9000))),
              ElementsAre(noise(9000), plain_cubin(), images_in(later)[0]));
}

TEST(Windows, WhatCannotBePlacedIsRefused) {
  const Buffer sound = host_fixture("x86.dll");
  const coff::File headers(sound);

  Buffer file = sound;
  file[headers.header_offset(headers.sections().size())] = 1;  // as bound imports do
  EXPECT_THAT(refusal_to_grow(file), HasSubstr("has no room for a header"));

  file = sound;
  edit<coff::LoaderHeader>(file, headers.linked().value().header_offset,
                           [](auto& header) { header.section_alignment = 512; });
  EXPECT_THAT(refusal_to_grow(file), HasSubstr("not aligned as usual"));

  file = sound;
  append(file, noise(40));
  EXPECT_THAT(refusal_to_grow(file), HasSubstr("unknown data follows the last section"));
  EXPECT_EQ(with_image(file, 0, noise(100)).size(), file.size());
}

TEST(Windows, DamageHasAPlaceAndACause) {
  Buffer file = host_fixture("x86.dll");
  file.resize(file.size() - 100);
  EXPECT_EQ(container::find_contents(file).images.size(), 2U);
  EXPECT_THAT(container::find_contents(file).damage, ElementsAre(HasSubstr(".reloc at 0x1200")));

  file = host_fixture("x86.dll");
  file[coff::File(file).linked().value().header_offset] = 7;
  EXPECT_THAT(container::find_contents(file).damage,
              ElementsAre("optional header at 0x90: unknown magic number 0x107"));
}

TEST(Windows, BothSymbolTablesOfALibraryFollow) {
  const Buffer object = host_fixture("x86.obj");
  const auto library = [&](const Buffer& first) {
    const std::uint32_t second =
        SARMAG + 4 * sizeof(ar_hdr) + 8 + 8 + 10 + align_up(first.size(), 2);
    const auto table = [](std::array<std::uint32_t, 2> words) {
      return Buffer(bytes_of(words).begin(), bytes_of(words).end());
    };
    return archive({{"/", table({__builtin_bswap32(1), __builtin_bswap32(second)})},
                    {"/", table({1, second})},
                    {"//", {'a', '.', 'o', 'b', 'j', 0, 'b', '.', 'o', 0}},
                    {"/0", first},
                    {"/6", object}});
  };
  const Buffer before = library(object);
  EXPECT_THAT(container::find_contents(before).members, ElementsAre("a.obj", "b.o"));
  EXPECT_TRUE(with_image(before, 0, noise(9000)) == library(with_image(object, 0, noise(9000))));
}

}  // namespace
}  // namespace unkern::test
