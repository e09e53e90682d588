#include "object/container/contents.h"

#include <gmock/gmock.h>

#include <unkern/binary.h>

#include "helpers/files.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using container::EntryHeader;
using container::FatbinHeader;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::size_t kFirstEntry = sizeof(FatbinHeader);

std::string summary(const Buffer& bytes) {
  std::vector<std::string> images;
  for (const Image& image : container::find_contents(bytes).images) {
    images.push_back(
        image.kind == ImageKind::kDamaged
            ? "damaged"
            : concat(to_string(image.kind), " ", image.arch, " ", to_string(image.compression)));
  }
  return join(images, ", ");
}

std::vector<std::string> damage(const Buffer& bytes) {
  return container::find_contents(bytes).damage;
}

std::string error_opening(const Buffer& bytes) {
  return error_of([&] { Binary::from_bytes(bytes, "f").open(0); });
}

TEST(Contents, FindsTheImagesOfEveryKindOfFile) {
  for (const auto& [name, expected] : {
           std::pair{"mixed.fatbin",
                     "cubin sm_75 none, cubin sm_90a lz4, ptx sm_100f zstd, cubin sm_100f zstd"},
           {"program", "cubin sm_90 none, cubin sm_90 zstd"},
           {"libsmall.so", "cubin sm_86 zstd"},
           {"rdc.o", "lto sm_90 zstd, cubin sm_90 zstd"},
           {"libsmall.a", "cubin sm_86 zstd, lto sm_90 zstd, cubin sm_90 zstd"},
           {"hidden.o", "cubin sm_75 lz4"},
       }) {
    EXPECT_EQ(summary(fixture(name)), expected) << name;
    EXPECT_THAT(damage(fixture(name)), IsEmpty()) << name;
  }
}

TEST(Contents, EveryCompressionGivesTheSameCubin) {
  for (const char* name : {"plain.fatbin", "lz4.fatbin", "zstd.fatbin", "hidden.o"}) {
    const Module module = Binary::load(fixture_path(name)).open(0);
    EXPECT_EQ(Buffer(module.bytes().begin(), module.bytes().end()), plain_cubin()) << name;
  }
}

TEST(Contents, FindsAFatbinAtEveryOffsetOfAnUnknownFile) {
  const Buffer fatbin = fixture("zstd.fatbin");
  for (std::size_t offset = 0; offset < 600; ++offset) {
    Buffer bytes(offset, 0xed);
    bytes.insert(bytes.end(), fatbin.begin(), fatbin.end());
    bytes.insert(bytes.end(), offset % 3, 0xba);
    ASSERT_EQ(summary(bytes), "cubin sm_75 zstd") << offset;
    ASSERT_THAT(damage(bytes), IsEmpty()) << offset;
  }
}

TEST(Contents, DoesWithoutASectionTable) {
  Buffer bytes = fixture("libsmall.so");
  edit<Elf64_Ehdr>(bytes, 0, [](auto& header) { header.e_shoff = header.e_shnum = 0; });
  EXPECT_EQ(summary(bytes), "cubin sm_86 zstd");
  EXPECT_THAT(damage(bytes), IsEmpty());
}

TEST(Contents, NamesArchiveMembers) {
  const Buffer gnu = fixture("libsmall.a");
  EXPECT_THAT(container::find_contents(gnu).members,
              ElementsAre("main.o", "a_long_member_name.o", "rdc.o"));

  Buffer named = fixture("lz4.fatbin");
  named.insert(named.begin(), {'b', 's', 'd', '.', 'o'});
  const Buffer bsd = archive({{"#1/5", named}, {"k.cubin", plain_cubin()}});
  const Binary binary = Binary::from_bytes(bsd);
  ASSERT_EQ(binary.images().size(), 2U);
  EXPECT_EQ(binary.images()[0].member, "bsd.o");
  EXPECT_EQ(binary.images()[1].member, "k.cubin");
  EXPECT_EQ(binary.images()[1].arch, "sm_75");
}

TEST(Damage, ATruncatedLibraryKeepsItsImages) {
  Buffer bytes = fixture("libsmall.so");
  bytes.resize(bytes.size() - 100);
  EXPECT_EQ(summary(bytes), "cubin sm_86 zstd");
  EXPECT_THAT(damage(bytes), ElementsAre(HasSubstr("section table at 0x")));
}

TEST(Damage, ATruncatedFatbinKeepsItsWholeEntries) {
  Buffer bytes = fixture("kernels.fatbin");
  bytes.resize(bytes.size() - 100);
  EXPECT_EQ(summary(bytes), "cubin sm_86 zstd, cubin sm_90a zstd, damaged");
  EXPECT_THAT(damage(bytes), ElementsAre(HasSubstr("fatbin at 0x0"), HasSubstr("image 2 at 0x")));
}

TEST(Damage, ABrokenEntryNeitherHidesNorRenumbersTheNext) {
  const std::function<void(EntryHeader&)> breakages[] = {
      [](auto& entry) { entry.header_size = 0; },
      [](auto& entry) { entry.payload_size = UINT64_MAX - 63; },
      [](auto& entry) { entry.compressed_size = UINT32_MAX; },
      [](auto& entry) { entry.unpacked_size = 1ULL << 40; },
  };
  for (const auto& breakage : breakages) {
    Buffer bytes = fixture("kernels.fatbin");
    edit<EntryHeader>(bytes, kFirstEntry, breakage);
    EXPECT_EQ(summary(bytes), "damaged, cubin sm_90a zstd, cubin sm_120 zstd");
    EXPECT_THAT(damage(bytes), ElementsAre(HasSubstr("image 0 at 0x10: ")));
  }
}

TEST(Damage, AFatbinSectionMustHoldFatbins) {
  Buffer bytes = fixture("program");
  bytes[container::find_fatbin(bytes, 0)] ^= 1;
  EXPECT_EQ(summary(bytes), "cubin sm_90 zstd");
  EXPECT_THAT(damage(bytes), ElementsAre(AllOf(HasSubstr(".nv_fatbin: "), HasSubstr("magic"))));
}

TEST(Damage, TheUnpackedSizeMustBeExact) {
  for (const char* name : {"lz4.fatbin", "zstd.fatbin"}) {
    for (const int change : {-1, 1}) {
      Buffer bytes = fixture(name);
      edit<EntryHeader>(bytes, kFirstEntry, [&](auto& entry) { entry.unpacked_size += change; });
      EXPECT_THAT(error_opening(bytes),
                  AllOf(HasSubstr("f: image 0 (sm_75): "), HasSubstr("declared")));
    }
  }
}

TEST(Damage, AFileWithoutGpuCodeIsAnError) {
  EXPECT_EQ(error_opening({}), "f: no GPU code: the file is empty");
  EXPECT_EQ(error_opening(Buffer(1000, 'x')),
            "f: no GPU code: it holds no fatbin, cubin, bundle or code object");
}

}  // namespace
}  // namespace unkern::test
