#include <sys/stat.h>

#include "object/container/compression.h"
#include "target/amdgpu/code_object/fixtures.h"

namespace unkern::test {
namespace {

constexpr std::size_t kV2Header = 24;

/// The plain bundle of v2.hipfb, packed afresh under a header of any version.
Buffer compressed_bundle(std::uint16_t version, Compression compression) {
  const Buffer model = amd_fixture("v2.hipfb");
  const Buffer plain = amd_fixture("plain.hipfb");
  const Buffer packed = container::pack(compression, plain, container::Effort::kQuick);
  const std::size_t width = version == 3 ? 8 : 4;
  Buffer bytes = {
      'C', 'C', 'O', 'B', static_cast<std::uint8_t>(version), 0, compression == Compression::kZstd,
      0};
  if (version != 1) append(bytes, bytes_of(16 + 2 * width + packed.size()).first(width));
  append(bytes, bytes_of(plain.size()).first(width));
  append(bytes, Bytes(model).subspan(kV2Header - 8, 8));
  append(bytes, packed);
  return bytes;
}

Buffer all_kinds_of_bundle() {
  Buffer file = amd_fixture("plain.hipfb");
  for (const std::uint16_t version : {1, 2, 3}) {
    for (const Compression compression : {Compression::kZlib, Compression::kZstd}) {
      file.resize(align_up(file.size(), 4096));
      append(file, compressed_bundle(version, compression));
    }
  }
  return file;
}

// More than any packing makes room for.
std::string incompressible_lines() {
  std::string lines;
  for (std::uint32_t i = 1; i < 4000; ++i)
    put(lines, "    s_mov_b32 s0, ", (i * i * 0x9e3779b9U) | 0x100, "\n");
  return lines;
}

TEST(Bundles, ClangsOwnAreRead) {
  for (const char* name : {"plain.hipfb", "v2.hipfb", "v3.hipfb", "host.o"}) {
    const Binary binary = load_amd(name);
    ASSERT_EQ(binary.images().size(), 2U) << name;
    EXPECT_EQ(binary.images()[0].arch, "gfx90a:xnack+");
    EXPECT_EQ(binary.images()[1].kind, ImageKind::kAmdgpu);
    EXPECT_EQ(image_of(binary, 0), amd_fixture("gfx90a.co"));
    EXPECT_EQ(image_of(binary, 1), amd_fixture("gfx1100.co"));
  }
}

TEST(Bundles, CompressedOnesFollowEachOther) {
  const Binary binary = Binary::from_bytes(all_kinds_of_bundle());
  EXPECT_THAT(binary.damage(), IsEmpty());
  ASSERT_EQ(binary.images().size(), 14U);
  for (std::size_t i = 0; i < 14; ++i)
    EXPECT_EQ(image_of(binary, i), amd_fixture(i % 2 == 0 ? "gfx90a.co" : "gfx1100.co")) << i;
}

TEST(Bundles, EachKindGrowsAndLeavesTheOthersAlone) {
  const Binary binary = Binary::from_bytes(all_kinds_of_bundle());
  const Binary bare = load_amd("gfx90a.co");
  const std::string listing = with_lines(listing_of(bare, "scale"), incompressible_lines());
  const Buffer grown = patch_with(bare, listing).bytes();
  for (std::size_t edited = 0; edited < 14; edited += 2) {
    const Binary result = patched(binary, listing, {.images = {edited}});
    ASSERT_EQ(result.images().size(), 14U);
    for (std::size_t i = 0; i < 14; ++i) {
      EXPECT_EQ(image_of(result, i), i == edited ? grown : image_of(binary, i));
      EXPECT_EQ(result.images()[i].compression, binary.images()[i].compression);
      EXPECT_EQ(result.images()[i].offset / 64 % 64, 0U)
          << "a bundle or an entry has left its page";
    }
  }
}

TEST(Bundles, AWrongHashOrSizeIsAnError) {
  const auto error_with = [](std::size_t offset, int change) {
    Buffer bytes = amd_fixture("v2.hipfb");
    edit<std::uint32_t>(bytes, offset, [&](std::uint32_t& field) { field += change; });
    return error_of([&] { Binary::from_bytes(bytes, "b").open(0); });
  };
  EXPECT_THAT(error_with(16, 1), AllOf(HasSubstr("b: image 0 (gfx90a:xnack+)"), HasSubstr("hash")));
  EXPECT_THAT(error_with(12, 1), HasSubstr("not the declared"));
  EXPECT_THAT(error_with(12, -1), HasSubstr("run past the end"));
  EXPECT_THAT(error_with(12, 1 << 30), HasSubstr("cannot hold"));
  EXPECT_THAT(error_with(8, 1), HasSubstr("b: bundle at 0x0: compressed data"));
  EXPECT_THAT(error_with(8, -1), HasSubstr("corrupt zstd data"));
  EXPECT_THAT(error_with(4, 7), HasSubstr("unknown version 9"));
}

TEST(Bundles, ReadingResumesBehindABrokenOne) {
  Buffer file = all_kinds_of_bundle();
  edit<std::uint64_t>(file, 24, [](std::uint64_t& count) { count = ~std::uint64_t{0}; });
  const Binary binary = Binary::from_bytes(file);
  EXPECT_THAT(binary.damage(), ElementsAre(HasSubstr("list of entries")));
  EXPECT_EQ(binary.images().size(), 12U);
}

TEST(Bundles, AProcessorSelectsAllSettingsOfItsFeatures) {
  const Binary binary = load_amd("plain.hipfb");
  for (const char* arch : {"gfx90a", "gfx90a:xnack+"})
    EXPECT_THAT(text_of(binary, {.archs = {arch}}),
                AllOf(HasSubstr(".target gfx90a:xnack+\n"), Not(HasSubstr("gfx1100"))));
  for (const char* arch : {"gfx90a:xnack-", "gfx90", "gfx110"})
    EXPECT_THAT(error_of([&] { text_of(binary, {.archs = {arch}}); }),
                HasSubstr("holds gfx90a:xnack+, gfx1100"));
  const std::string other =
      replaced(listing_of(load_amd("gfx90a.co"), "scale"), "xnack+", "xnack-");
  EXPECT_THAT(patch_refusal(binary, other), HasSubstr("this kernel is for gfx90a:xnack-"));
}

TEST(Bundles, ImagesAreExtracted) {
  const Scratch scratch;
  extract(load_amd("v3.hipfb"), scratch.path(""), {}, [](std::string_view) {});
  EXPECT_THAT(scratch.files(), ElementsAre("image.0.gfx90a:xnack+.co", "image.1.gfx1100.co"));
}

TEST(Bundles, AWholeImageIsReplaced) {
  const Buffer stripped = amd_fixture("stripped.co");
  const Binary binary = load_amd("v3.hipfb");
  EXPECT_EQ(image_of(patched(binary, as_text(stripped), {.images = {1}}), 1), stripped);
  EXPECT_THAT(patch_refusal(binary, as_text(stripped), {.images = {0}}),
              HasSubstr("is for gfx1100"));
}

TEST(HipHosts, ObjectsAndArchivesGrow) {
  for (const Buffer& file : {amd_fixture("host.o"), archive({{"host.o", amd_fixture("host.o")},
                                                             {"k.co", amd_fixture("v3.co")}})}) {
    const Binary binary = Binary::from_bytes(file);
    const std::string listing = text_of(binary, {.images = {1}, .names = {"scale"}});
    EXPECT_EQ(patch_with(binary, listing).bytes(), file);
    const Binary result = patched(binary, with_lines(listing, incompressible_lines()));
    EXPECT_EQ(result.images().size(), binary.images().size());
    EXPECT_GT(kernel_named(result.open(1), "scale").code.size(), 30000U);
    EXPECT_EQ(image_of(result, 0), image_of(binary, 0));
  }
}

TEST(HipHosts, ASectionEndsWithItsCompressedBundle) {
  const Binary binary = load_amd("host.o");
  const std::string listing = text_of(binary, {.images = {1}, .names = {"scale"}});
  const Buffer grown = patch_with(binary, with_lines(listing, incompressible_lines())).bytes();
  for (const Buffer& file : {grown, patch_with(Binary::from_bytes(grown), listing).bytes()}) {
    const elf::Model host(file);
    const Bytes section = host.sections[host.find(".hip_fatbin")].content.bytes();
    EXPECT_EQ(read_at<std::uint64_t>(section, 8, "size"), section.size());
    EXPECT_EQ(verify(Binary::from_bytes(file)).findings, "");
  }
}

#if defined(__x86_64__) && defined(__GLIBC__)
// The program writes out what it hands to the runtime.
TEST(HipHosts, APatchedProgramRegistersTheNewCode) {
  const Scratch scratch;
  Binary binary = load_amd("program");
  ASSERT_EQ(binary.images().size(), 3U);
  for (const std::size_t image : {1, 2}) {
    const std::string listing = text_of(binary, {.images = {image}, .names = {"scale"}});
    const Patched result = patch_with(binary, with_lines(listing, incompressible_lines()));
    binary = Binary::from_bytes(result.bytes());
    const std::string program = scratch.write("program", result.bytes());
    chmod(program.c_str(), 0700);
    ASSERT_EQ(std::system((program + " >" + scratch.path("registered")).c_str()), 0);
    const Binary registered = Binary::load(scratch.path("registered"));
    ASSERT_EQ(registered.images().size(), 3U);
    for (std::size_t i = 0; i < 3; ++i) EXPECT_EQ(image_of(registered, i), image_of(binary, i));
    EXPECT_GT(kernel_named(registered.open(image), "scale").code.size(), 30000U);
  }
}
#endif

}  // namespace
}  // namespace unkern::test
