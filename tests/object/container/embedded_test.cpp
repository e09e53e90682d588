// Images outside the places that CUDA and HIP have for them: linked in as data, in LLVM's offload
// binaries, and in kpack archives.
#include <unkern/binary.h>

#include "object/container/magic.h"
#include "repacking.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

Buffer embedded(std::string_view name) { return fixture("../embedded/" + std::string(name)); }
Buffer gfx1100() { return fixture("../amd/gfx1100.co"); }
Buffer sm_90a() { return fixture("small.sm_90a.cubin"); }

Buffer joined(std::initializer_list<Buffer> parts) {
  Buffer bytes;
  for (const Buffer& part : parts) append(bytes, part);
  return bytes;
}

Buffer resized(Buffer bytes, std::size_t size) {
  bytes.resize(size);
  return bytes;
}

/// A sound image that is larger by bytes that neither vanish nor pack.
Buffer lengthened(const Buffer& image, std::size_t by) { return joined({image, noise(by)}); }

std::string inventory(const Buffer& file) {
  const Binary binary = Binary::from_bytes(file);
  std::vector<std::string> parts;
  for (const Image& image : binary.images())
    parts.push_back(concat(to_string(image.kind), " ", image.arch));
  for (const std::string& message : binary.damage()) parts.push_back(message);
  return join(parts, ", ");
}

std::vector<Buffer> opened_images(const Buffer& file) {
  const Binary binary = Binary::from_bytes(file);
  EXPECT_THAT(binary.damage(), IsEmpty());
  std::vector<Buffer> images;
  for (const Image& image : binary.images()) {
    const Module module = binary.open(image.index);
    images.emplace_back(module.bytes().begin(), module.bytes().end());
  }
  return images;
}

Buffer with_images(Bytes file, const std::map<std::size_t, Buffer>& images) {
  std::map<std::size_t, container::NewImage> replacements;
  for (const auto& [index, image] : images) replacements[index].bytes = image;
  return container::repack(file, container::find_contents(file), replacements).flatten();
}

/// Replaces those images, and expects all others to stay.
void expect_replaced(const Buffer& file, const std::map<std::size_t, Buffer>& images) {
  std::vector<Buffer> expected = opened_images(file);
  for (const auto& [index, image] : images) expected.at(index) = image;
  EXPECT_TRUE(opened_images(with_images(file, images)) == expected);
}

Buffer with_other_code(Buffer image) {
  const auto header = read_at<Elf64_Ehdr>(image, 0, "header");
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(image, header.e_shoff + i * sizeof(Elf64_Shdr), "");
    if ((section.sh_flags & SHF_EXECINSTR) != 0) image.at(section.sh_offset) ^= 1;
  }
  return image;
}

TEST(Magic, EachNumberIsFoundAtEveryOffset) {
  for (const std::string_view magic :
       {container::kFatbinMagic, container::kPlainBundleMagic, container::kCompressedBundleMagic,
        container::kOffloadBinaryMagic, std::string_view(ELFMAG)}) {
    for (std::size_t offset = 0; offset < 600; ++offset) {
      // The filling passes the search's first test where it starts, and is no magic number.
      std::string text = "C..B";
      text.resize(offset, '.');
      text.append(magic).append(offset % 3 * 150, '.');
      ASSERT_EQ(container::find_magic(as_bytes(text), 0), offset) << magic;
      ASSERT_EQ(container::find_magic(as_bytes(text), offset + 1), text.size()) << magic;
    }
  }
}

TEST(LinkedAsData, IsFoundOnceAndNumberedAfterTheFatbins) {
  for (const Buffer& file : {embedded("data.so"), embedded("data.dll"), embedded("data.obj"),
                             joined({{1}, embedded("data.so")})}) {
    EXPECT_EQ(inventory(file),
              "cubin sm_75, cubin sm_90a, amdgpu gfx1100, amdgpu gfx90a:xnack+, amdgpu gfx1100");
    const std::vector<Buffer> images = opened_images(file);
    EXPECT_TRUE(images.at(1) == sm_90a() && images.at(2) == gfx1100());
  }
}

TEST(LinkedAsData, RenumbersNoImageOfALaterMember) {
  const Buffer file = archive({{"a.o", embedded("data.so")}, {"b.o", fixture("libsmall.so")}});
  const Binary binary = Binary::from_bytes(file);
  EXPECT_EQ(binary.images()[1].arch, "sm_86");
  EXPECT_EQ(binary.images()[2].member, "a.o");
  EXPECT_EQ(binary.images()[2].section, ".data");
  expect_replaced(file,
                  {{1, lengthened(opened_images(file)[1], 8)}, {2, with_other_code(sm_90a())}});
}

TEST(LinkedAsData, TheEntriesOfAPlainBundleAreNotFoundAgain) {
  const Buffer bundle = fixture("../amd/plain.hipfb");
  EXPECT_EQ(inventory(joined({{1}, bundle, sm_90a()})),
            "amdgpu gfx90a:xnack+, amdgpu gfx1100, cubin sm_90a");
  EXPECT_EQ(inventory(joined({{1}, bundle, fixture("plain.fatbin")})),
            "cubin sm_75, amdgpu gfx90a:xnack+, amdgpu gfx1100");
}

TEST(LinkedAsData, AFileThatStartsWithAnImageMayHoldMore) {
  const Buffer file = joined({sm_90a(), gfx1100(), {0, 0, 0}, host_fixture("small32.cubin")});
  EXPECT_TRUE(opened_images(file) ==
              std::vector({sm_90a(), gfx1100(), host_fixture("small32.cubin")}));
  expect_replaced(file, {{0, with_other_code(sm_90a())}, {1, with_other_code(gfx1100())}});
  EXPECT_TRUE(opened_images(lengthened(sm_90a(), 99)).at(0) == lengthened(sm_90a(), 99));
}

TEST(LinkedAsData, MayLieInTheSectionForBundles) {
  Buffer file = embedded("data.so");
  const Image image = container::find_contents(file).images.at(2);
  const std::size_t data = section_header_offset(file, ".data");
  std::uint32_t name = 0;
  edit<Elf64_Shdr>(file, section_header_offset(file, ".shstrtab"),
                   [&](auto& section) { name = std::exchange(section.sh_name, 0); });
  edit<Elf64_Shdr>(file, data, [&](auto& section) {
    section.sh_name = name;
    section.sh_offset = image.offset;
    section.sh_size = image.size;
  });
  rename(file, ".shstrtab", ".hip_fat");
  EXPECT_EQ(inventory(file), "amdgpu gfx1100");
  EXPECT_EQ(Binary::from_bytes(file).images()[0].section, ".hip_fat");
  expect_replaced(file, {{0, with_other_code(gfx1100())}});
}

TEST(LinkedAsData, IsDamagedIfItsEndIsMissing) {
  EXPECT_THAT(inventory(joined({{1}, gfx1100(), resized(sm_90a(), sm_90a().size() - 1)})),
              AllOf(HasSubstr("amdgpu gfx1100, damaged , "),
                    HasSubstr("image 1 at 0x1b31: program headers")));
}

TEST(LinkedAsData, IsReplacedInItsPlace) {
  for (const char* name : {"data.so", "data.dll", "data.obj"}) {
    SCOPED_TRACE(name);
    const Buffer file = embedded(name);
    expect_replaced(file, {{0, with_other_code(plain_cubin())},
                           {1, with_other_code(sm_90a())},
                           {2, with_other_code(gfx1100())},
                           {4, with_other_code(gfx1100())}});
    expect_replaced(file, {{1, plain_cubin()}});
    EXPECT_TRUE(with_images(file, {{1, resized(sm_90a(), 9000)}}) == file);
    for (const std::size_t index : {1, 4}) {
      EXPECT_THAT(error_of([&] {
                    with_images(file, {{index, lengthened(gfx1100(), 9000)}});
                  }),
                  HasSubstr(concat("`unkern extract FILE --image ", index, " -o DIR`")));
    }
  }
}

TEST(LinkedAsData, AFatbinInABareImageIsNotPatchedTogetherWithIt) {
  Buffer outer = sm_90a();
  const Buffer inner = fixture("zstd.fatbin");
  edit<Elf64_Shdr>(outer, section_header_offset(outer, ".debug_frame"), [&](auto& section) {
    section.sh_offset = outer.size();
    section.sh_size = inner.size();
  });
  append(outer, inner);
  const Buffer file = joined({{1}, outer});
  EXPECT_EQ(inventory(file), "cubin sm_75, cubin sm_90a");
  EXPECT_EQ(error_of([&] {
              with_images(file, {{0, plain_cubin()}, {1, outer}});
            }),
            "image 0 lies within image 1; patch one at a time");
}

TEST(OffloadBinary, GivesEveryKindOfImage) {
  constexpr std::string_view kRest = "ptx sm_35, lto gfx90a:xnack+, cubin sm_90a";
  for (const char* name : {"offload.o", "offload.obj"}) {
    EXPECT_EQ(inventory(embedded(name)), concat("amdgpu gfx1100, cubin sm_75, ", kRest));
    EXPECT_EQ(Binary::from_bytes(embedded(name)).images()[0].section, ".llvm.offloading");
  }
  for (const Buffer& file : {embedded("offload.bin"), joined({{1}, embedded("offload.bin")})}) {
    EXPECT_EQ(inventory(file), concat("cubin sm_75, amdgpu gfx1100, ", kRest));
    EXPECT_TRUE(opened_images(file).at(1) == gfx1100());
  }
}

TEST(OffloadBinary, GrowsAsAFileOfItsOwn) {
  const Buffer file = embedded("offload.bin");
  const std::map<std::size_t, Buffer> larger = {{0, lengthened(plain_cubin(), 800)},
                                                {1, lengthened(gfx1100(), 333)},
                                                {4, lengthened(sm_90a(), 1)}};
  expect_replaced(file, larger);
  expect_replaced(archive({{"k.bin", file}}), larger);
  const Buffer grown = with_images(file, {{1, larger.at(1)}});
  EXPECT_EQ(grown.size(), file.size() + 336);
  EXPECT_TRUE(with_images(grown, {{1, gfx1100()}}) == file);
}

TEST(OffloadBinary, KeepsItsSizeInAHost) {
  for (const char* name : {"offload.o", "offload.obj"}) {
    const Buffer file = embedded(name);
    expect_replaced(file, {{0, with_other_code(gfx1100())},
                           {1, with_other_code(plain_cubin())},
                           {4, with_other_code(sm_90a())}});
    const Buffer shrunk = with_images(file, {{4, plain_cubin()}});
    EXPECT_TRUE(opened_images(shrunk).at(4) == resized(plain_cubin(), sm_90a().size()));
    EXPECT_TRUE(with_images(shrunk, {{4, sm_90a()}}) == file);
    EXPECT_THAT(error_of([&] {
                  with_images(file, {{0, lengthened(gfx1100(), 8)}});
                }),
                AllOf(HasSubstr("grow by 8 bytes"), HasSubstr("unkern extract")));
  }
}

// LLVM 22 does not write it, so it is laid out here: two entries that share one string.
Buffer offload_version_2(const Buffer& first, const Buffer& second) {
  constexpr std::uint64_t kStrings = 32 + 2 * 40;
  constexpr std::uint64_t kText = kStrings + 24;
  constexpr std::uint64_t kImages = kText + 16;
  // clang-format off
  const std::vector<std::uint64_t> words = {
      0x2'ad10ff10, kImages + first.size() + second.size(), 32, 2,
      1, kStrings, 1, kImages, first.size(),
      4, kStrings, 1, kImages + first.size(), second.size(),
      kText, kText + 5, 7};
  // clang-format on
  Buffer bytes;
  append(bytes, bytes_of_all(words));
  append(bytes, as_bytes(std::string_view("arch\0gfx1100\0\0\0\0", 16)));
  return joined({bytes, first, second});
}

TEST(OffloadBinary, Version2HasSeveralEntries) {
  const Buffer bundle = fixture("../amd/plain.hipfb");
  const Buffer file = offload_version_2(gfx1100(), bundle);
  EXPECT_EQ(inventory(file), "amdgpu gfx90a:xnack+, amdgpu gfx1100, amdgpu gfx1100");
  const Buffer larger = lengthened(gfx1100(), 48);
  EXPECT_TRUE(with_images(file, {{1, larger}, {2, larger}}) ==
              offload_version_2(larger, with_images(bundle, {{1, larger}})));
}

TEST(OffloadBinary, DamageHidesOnlyTheBrokenOne) {
  for (const auto& [at, message] : {std::pair{4, "unknown version"},
                                    {15, "content"},
                                    {23, "list of entries"},
                                    {50, "past the limit of 256"},
                                    {71, "image"},
                                    {79, "string"}}) {
    Buffer file = embedded("offload.bin");
    file[at] = 9;
    EXPECT_THAT(inventory(file), AllOf(testing::StartsWith("cubin sm_75, ptx sm_35, "),
                                       HasSubstr("offload binary at 0x0: "), HasSubstr(message)));
  }
}

TEST(Kpack, IsReadAndRewritten) {
  for (const char* name : {"plain.kpack", "zstd.kpack"}) {
    const Buffer file = embedded(name);
    EXPECT_EQ(inventory(file), "amdgpu gfx1100, amdgpu gfx1201, amdgpu gfx90a:xnack+");
    EXPECT_EQ(Binary::from_bytes(file).images()[1].member, "lib/libbar.so#0");
    const std::vector<Buffer> images = opened_images(file);
    EXPECT_TRUE(images.at(0) == gfx1100());
    // Sizes and offsets then need more bytes in the table of contents.
    expect_replaced(file, {{0, lengthened(images[0], 70'001)}, {2, lengthened(images[2], 5)}});
  }
  const Buffer plain = embedded("plain.kpack");
  EXPECT_TRUE(with_image(with_image(plain, 0, noise(70'001)), 0, gfx1100()) == plain);
}

TEST(Kpack, IsNotRewrittenIfEntriesShareBytes) {
  Buffer file = embedded("zstd.kpack");
  rename(file, "ordinal\x01", "ordinal");
  EXPECT_THAT(error_of([&] { with_image(file, 0, gfx1100()); }), HasSubstr("shares its bytes"));
}

TEST(Kpack, DamageIsReported) {
  Buffer file = embedded("plain.kpack");
  rename(file, "ordinal\x01", "ordinal\x09");
  EXPECT_THAT(inventory(file),
              AllOf(HasSubstr("amdgpu gfx1100, amdgpu gfx1201, "),
                    HasSubstr("lib/libbar.so#0: gfx1201: its ordinal is 9, of 3")));
  EXPECT_THAT(error_of([] { inventory(resized(embedded("zstd.kpack"), 5000)); }),
              HasSubstr("kpack table of contents at 0x"));
}

TEST(Kpack, ALibraryThatWasSplitSaysWhereItsCodeIs) {
  EXPECT_THAT(error_of([] { inventory(embedded("split")); }),
              HasSubstr("split out, as bin/program, into ../.kpack/test.kpack"));
}

// Whatever a header says, the answer is a file or an Error.
TEST(Embedded, SurvivesDamage) {
  std::mt19937 random(1);
  for (const char* name : {"offload.bin", "plain.kpack", "zstd.kpack"}) {
    const Buffer sound = embedded(name);
    int refused = 0;
    for (int i = 0; i < 300; ++i) {
      Buffer file = sound;
      file[i % 2 == 0 ? random() % 140 : file.size() - 1 - random() % 400] = random();
      const container::Contents contents = container::find_contents(file);
      const auto repack = [&] { container::repack(file, contents, {{1, {noise(99), false}}}); };
      if (!contents.damage.empty() || contents.images.size() < 2 || error_of(repack) != "no error")
        ++refused;
    }
    EXPECT_THAT(refused, AllOf(testing::Gt(0), testing::Lt(300))) << name;
  }
}

}  // namespace
}  // namespace unkern::test
