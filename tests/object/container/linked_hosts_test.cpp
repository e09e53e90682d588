// Programs and libraries that this machine links from tests/helpers/host.cpp, and then runs.
// conformance/hosts/linked.py does the same at length.

#include <iostream>
#include <set>

#include "object/container/repacking.h"
#include "object/elf/headers.h"

namespace unkern::test {
namespace {

class LinkedHost {
 public:
  /// A library is run by a program that has nothing of its own, not even `main`.
  LinkedHost(const std::string& object, const std::string& options)
      : is_library_(options.find("-shared") != std::string::npos) {
    is_linked_ = succeeds(LINK_HOST " " + object + " " + options + " -o host") &&
                 (!is_library_ || succeeds(LINK_HOST " ./host -o loader"));
  }

  bool is_linked() const { return is_linked_; }

  bool succeeds(const std::string& command) const {
    return std::system(("cd " + scratch_.path("") + " && (" + command + ") >out 2>err").c_str()) ==
           0;
  }

  Buffer bytes() const { return read("host"); }

  void store(Bytes bytes) const {
    std::filesystem::permissions(scratch_.write("host", bytes), std::filesystem::perms::owner_all);
  }

  /// Nothing, if it fails.
  Buffer output(const std::string& arguments = "") const {
    return succeeds((is_library_ ? "./loader " : "./host ") + arguments) ? read("out") : Buffer();
  }

  /// The number of the first image that has a wrapper.
  std::size_t first_image() const {
    const Buffer file = bytes();
    return container::find_contents(file).images.at(0).section == ".more_code" ? 1 : 0;
  }

 private:
  Buffer read(std::string_view name) const {
    const std::string text = read_text(scratch_.path(name));
    return {text.begin(), text.end()};
  }

  Scratch scratch_;
  bool is_library_;
  bool is_linked_;
};

std::vector<Buffer> images_printed_by(const LinkedHost& host) { return images_in(host.output()); }

TEST(LinkedHosts, OutliveAnyOrderOfPatchesAndTools) {
  const char* const tools[] = {"strip host", "objcopy --remove-section=.comment host",
                               "llvm-strip host", "eu-strip host",
                               "patchelf --set-rpath /$(seq -s/ 50) host"};
  const std::pair<const char*, const char*> ways[] = {
      {HOST_OBJECT, "-fuse-ld=bfd -shared -Wl,--build-id=none"},
      {HOST_OBJECT,
       "-fuse-ld=bfd -shared -Wl,--build-id,-z,max-page-size=0x200000,-z,noseparate-code"},
      {HOST_OBJECT, "-fuse-ld=bfd -no-pie -Wl,--build-id"},
      {HOST_BUNDLES_OBJECT, "-fuse-ld=gold -shared -Wl,--build-id"},
      {HOST_BUNDLES_OBJECT, "-fuse-ld=lld -pie -Wl,--build-id=none"},
      {HOST_OBJECT, "-fuse-ld=mold -shared -Wl,--build-id"}};
  std::mt19937 random(1);
  std::set<std::string> left_out;
  for (const auto& [object, way] : ways) {
    const LinkedHost host(object, way);
    if (!host.is_linked()) {
      left_out.insert(way);
      continue;
    }
    const std::size_t first = host.first_image();
    std::vector<Buffer> listed = images_in(host.bytes());
    std::vector<Buffer> printed = images_printed_by(host);
    std::string steps = way;
    // The twin takes all steps but the patches. What breaks it is the tool's fault.
    const Buffer original_output = host.output();
    Buffer twin = host.bytes();
    for (int step = 0; step < 8; ++step) {
      const Buffer before = host.bytes();
      if (step % 3 == 0) {
        const std::size_t index = random() % 2;
        const std::size_t size = printed[index].size() + 8 * (random() % 4000);
        const std::size_t growth = size - printed[index].size();
        const Buffer notes = host.output("notes");
        host.store(with_image(before, first + index, listed[first + index] = noise(size)));
        printed[index] = noise(size);
        steps += ", patch";
        EXPECT_LT(host.bytes().size(), before.size() + growth + 24000) << steps;
        EXPECT_TRUE(host.output("notes") == notes) << steps;
      } else {
        const std::string tool = tools[random() % std::size(tools)];
        host.store(twin);
        const bool is_sound = host.succeeds(tool) && host.output() == original_output;
        is_sound ? void(twin = host.bytes()) : void(left_out.insert(tool));
        host.store(before);
        if (!is_sound) continue;
        steps += ", " + tool;
        ASSERT_TRUE(host.succeeds(tool)) << steps;
      }
      ASSERT_TRUE(images_printed_by(host) == printed) << steps;
      ASSERT_TRUE(images_in(host.bytes()) == listed) << steps;
    }
  }
  for (const std::string& what : left_out)
    std::cout << "Skipped where it is missing, or breaks an unpatched file: " << what << "\n";
  if (left_out.contains(ways[0].second)) GTEST_SKIP() << "there is no linker";
}

TEST(LinkedHosts, TheOldPlaceIsCutOutOfTheFile) {
  for (const char* way : {"-shared", "-no-pie"}) {
    const LinkedHost host(HOST_LARGE_OBJECT, way);
    const Buffer before = host.bytes();
    host.store(with_image(before, host.first_image(), noise(plain_cubin().size() + 80000)));
    EXPECT_LT(host.bytes().size(), before.size() + 80000 + 12000) << way;
    EXPECT_TRUE(images_printed_by(host).at(0) == noise(plain_cubin().size() + 80000)) << way;
  }
}

// Many exports make a large hash table, which leaves a large gap.
TEST(LinkedHosts, PatchelfFindsNoGapToPutTheDynamicSectionIn) {
  const LinkedHost host(HOST_OBJECT, "-no-pie -rdynamic $(seq -f -Wl,--defsym=f%g=main 200)");
  host.store(with_image(host.bytes(), host.first_image(), noise(90000)));
  const Buffer output = host.output();
  ASSERT_THAT(output, testing::Not(testing::IsEmpty()));
  if (!host.succeeds("command -v patchelf")) GTEST_SKIP() << "patchelf is not installed";
  ASSERT_TRUE(host.succeeds("patchelf --set-rpath /lib host"));
  EXPECT_TRUE(host.output() == output);
}

bool headers_lead(const LinkedHost& host) {
  const Buffer file = host.bytes();
  return elf::Headers(elf::File(file)).header.e_phoff == sizeof(Elf64_Ehdr);
}

// This program is not stripped, since strip would then drop its .bss even if it were not patched.
TEST(LinkedHosts, TheBssHeaderThatPatchelfPutsInFrontMakesWay) {
  const LinkedHost host(HOST_SMALL_OBJECT, "-fuse-ld=mold -no-pie");
  if (!host.is_linked() || !host.succeeds("patchelf --add-needed libm.so.6 host") ||
      images_printed_by(host).empty())
    GTEST_SKIP() << "mold or patchelf is missing, or breaks the unpatched program";
  ASSERT_TRUE(host.succeeds("nm host | grep -i ' b ' >variables"));
  host.store(with_image(host.bytes(), host.first_image(), noise(90000)));
  EXPECT_TRUE(headers_lead(host));
  EXPECT_TRUE(host.succeeds("nm host | grep -i ' b ' | cmp - variables"));
  EXPECT_TRUE(images_printed_by(host).at(0) == noise(90000));
}

TEST(LinkedHosts, ATableIsInTheWayByItsAddressWhateverItsOffset) {
  const LinkedHost host(HOST_OBJECT, "-no-pie");
  Buffer file = host.bytes();
  const elf::Headers headers{elf::File(file)};
  const std::size_t index =
      std::ranges::find(headers.sections, SHT_GNU_HASH, &Elf64_Shdr::sh_type) -
      headers.sections.begin();
  Elf64_Shdr table = headers.sections.at(index);
  const Bytes content = Bytes(file).subspan(table.sh_offset, table.sh_size);
  const Buffer copy(content.begin(), content.end());
  table.sh_offset = file.size();
  write_at(file, headers.header_offset(index), table, "");
  append(file, copy);
  host.store(with_image(file, host.first_image(), noise(90000)));
  EXPECT_TRUE(images_printed_by(host).at(0) == noise(90000));
}

TEST(LinkedHosts, ADebugFileIsSplitOffWithoutAWarning) {
  for (const char* way : {"-pie -Wl,--build-id", "-no-pie -Wl,--build-id"}) {
    const LinkedHost host(HOST_OBJECT, way);
    if (!host.succeeds("command -v objcopy")) GTEST_SKIP() << "objcopy is not installed";
    for (const std::size_t size : {90000, 99000}) {
      host.store(with_image(host.bytes(), host.first_image(), noise(size)));
      EXPECT_TRUE(host.succeeds("objcopy --only-keep-debug host debug && test ! -s err")) << way;
    }
  }
}

TEST(LinkedHosts, AStaticProgramKeepsItsProgramHeadersInFront) {
  const LinkedHost host(HOST_LARGE_OBJECT, "-static -Wl,--build-id");
  if (!host.is_linked()) GTEST_SKIP() << "there are no static libraries";
  const Buffer notes = host.output("notes");
  for (const std::size_t size : {90000, 99000}) {
    host.store(with_image(host.bytes(), host.first_image(), noise(size)));
    EXPECT_TRUE(headers_lead(host));
    ASSERT_TRUE(host.succeeds("strip host || true"));
    EXPECT_TRUE(host.output("notes") == notes);
    EXPECT_TRUE(images_printed_by(host).at(0) == noise(size));
  }
}

TEST(LinkedHosts, DataBehindTheFileStaysThere) {
  const LinkedHost host(HOST_OBJECT, "-pie");
  Buffer file = host.bytes();
  append(file, noise(100));
  EXPECT_TRUE(
      as_text(with_image(file, host.first_image(), noise(90000))).ends_with(as_text(noise(100))));
}

TEST(LinkedHosts, ANoteThatLostItsProgramHeaderGetsItBack) {
  const LinkedHost host(HOST_OBJECT, "-shared -Wl,--build-id");
  const Buffer notes = host.output("notes");
  Buffer file = host.bytes();
  const elf::Headers headers{elf::File(file)};
  for (std::size_t i = 0; i < headers.segments.size(); ++i) {
    if (headers.segments[i].p_type == PT_NOTE)
      write_at(file, headers.header.e_phoff + i * sizeof(Elf64_Phdr), Elf64_Phdr{}, "");
  }
  host.store(with_image(file, host.first_image(), noise(90000)));
  EXPECT_THAT(notes, testing::Not(testing::IsEmpty()));
  EXPECT_TRUE(host.output("notes") == notes);
}

#ifdef __x86_64__
TEST(LinkedHosts, CodeThatReadsAFatbinDirectlyGetsTheNewOne) {
  const LinkedHost host(HOST_DIRECT_OBJECT, "-pie");
  std::vector<Buffer> expected = images_printed_by(host);
  for (const std::size_t index : {0, 1, 0}) {
    expected[index] = noise(expected[index].size() + 40000);
    host.store(with_image(host.bytes(), host.first_image() + index, expected[index]));
    ASSERT_TRUE(host.succeeds("strip host || true"));
    EXPECT_TRUE(images_printed_by(host) == expected) << index;
  }
}
#endif

TEST(LinkedHosts, ThePointerToTheEndOfAnArrayDoesNotFollowTheFatbinThere) {
  const LinkedHost host(HOST_ARRAY_OBJECT, "-pie");
  const std::size_t first = host.first_image();
  std::vector<Buffer> expected = images_printed_by(host);
  EXPECT_THAT(error_of([&] { with_image(host.bytes(), first, noise(90000)); }),
              testing::HasSubstr("refers to it without a wrapper"));
  host.store(with_image(host.bytes(), first + 1, expected[1] = noise(90000)));
  EXPECT_TRUE(images_printed_by(host) == expected);
}

// A pointer to the middle of a fatbin cannot follow, since what it means may move within it.
TEST(LinkedHosts, AFatbinThatIsPinnedStaysAndCannotChange) {
  for (const char* way : {"-pie", "-no-pie"}) {
    const LinkedHost host(HOST_PINNED_OBJECT, way);
    const std::size_t first = host.first_image();
    const Buffer before = host.bytes();
    std::vector<Buffer> expected = images_printed_by(host);
    EXPECT_THAT(error_of([&] { with_image(before, first + 1, noise(90000)); }),
                testing::HasSubstr("refers to it without a wrapper"));

    host.store(with_image(before, first, expected[0] = noise(90000)));
    ASSERT_TRUE(host.succeeds("strip host || true"));
    EXPECT_TRUE(images_printed_by(host) == expected) << way;
    EXPECT_THAT(error_of([&] { with_image(host.bytes(), first + 1, noise(16)); }),
                testing::HasSubstr("the program reads the copy from before an earlier patch"));
    host.store(with_image(host.bytes(), first, expected[0] = noise(99000)));
    EXPECT_TRUE(images_printed_by(host) == expected) << way;
  }
}

}  // namespace
}  // namespace unkern::test
