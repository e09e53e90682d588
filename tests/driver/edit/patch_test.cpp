#include <dlfcn.h>
#include <unkern/verify.h>

#include <random>

#include "driver/edit/editing.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

/// More lines than any packing can make room for.
std::string with_noise(const std::string& text) {
  std::mt19937 random(1);
  std::string noise;
  for (int i = 0; i < 300; ++i)
    noise += "[B------:R-:W-:-:S01] MOV RZ, " + std::to_string(random()) + "\n";
  return replaced(text, "    [B", noise + "[B");
}

std::string code_of(const Binary& binary, const Selection& selection = {}) {
  return without(".origin", text_of(binary, selection));
}

/// Runs a program that the test has made, and reads the fatbins that it prints.
Binary fatbins_from(const Scratch& scratch, const std::string& command) {
  EXPECT_EQ(std::system((command + " > " + scratch.path("fatbins")).c_str()), 0) << command;
  const std::string bytes = read_text(scratch.path("fatbins"));
  return Binary::from_bytes({bytes.begin(), bytes.end()});
}

/// Grows the first fatbin, then the second, then shrinks one again. `registered` says what a
/// program would see.
void patch_repeatedly(const char* host,
                      const std::function<Binary(const Scratch&, const std::string&)>& registered) {
  const Scratch scratch;
  Binary binary = Binary::load(host);
  const std::size_t first = binary.images()[0].section == ".nv_fatbin" ? 0 : 1;
  const Selection wrapped{.images = {first, first + 1, first + 2, first + 3}};
  const std::string original = text_of(binary, {.ids = {std::to_string(first) + ".1"}});
  int round = 0;
  for (const std::string& text :
       {with_noise(original),
        with_noise(text_of(binary, {.ids = {std::to_string(first + 2) + ".1"}})), original}) {
    const std::string before = code_of(binary, wrapped);
    const std::string path = scratch.path("host" + std::to_string(round++) +
                                          std::filesystem::path(host).extension().string());
    patch_with(binary, text).save(path);
    binary = Binary::load(path);
    EXPECT_NE(code_of(binary, wrapped), before);
    EXPECT_EQ(code_of(registered(scratch, path)), code_of(binary, wrapped)) << host << round;
    EXPECT_EQ(binary.images().size(), 5U);
    EXPECT_EQ(verify(binary).differences, 0U);
  }
}

TEST(Hosts, AProgramRegistersTheNewCode) {
  for (const char* program : {HOST_PROGRAM, HOST_FIXED_PROGRAM})
    patch_repeatedly(program, fatbins_from);
}

TEST(Hosts, ALibraryWithNoSpareProgramHeaderStillLoads) {
  patch_repeatedly(HOST_LIBRARY, [](const Scratch& scratch, const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw Error(dlerror());
    std::FILE* file = std::fopen(scratch.path("loaded").c_str(), "wb");
    reinterpret_cast<void (*)(std::FILE*)>(dlsym(library, "write_fatbins"))(file);
    std::fclose(file);
    dlclose(library);
    return fatbins_from(scratch, "cat " + scratch.path("loaded"));
  });
}

TEST(Hosts, AnArchiveStillLinks) {
  patch_repeatedly(HOST_ARCHIVE, [](const Scratch& scratch, const std::string& path) {
    return fatbins_from(scratch, LINK_HOST " " + path + " -o " + scratch.path("linked") + " && " +
                                     scratch.path("linked"));
  });
}

TEST(Hosts, AFatbinWithNoWrapperMustFitItsPlace) {
  const Binary binary = Binary::load(HOST_PROGRAM);
  const Selection hidden{.archs = {"sm_89"}};
  const std::string text = text_of(binary, hidden);
  EXPECT_THAT(patch_refusal(binary, with_noise(text)), HasSubstr("no wrapper points to it"));
  const Buffer result =
      patch_with(binary, without("    [B------:R-:W-:Y:S00]       NOP", text)).bytes();
  EXPECT_EQ(result.size(), std::filesystem::file_size(HOST_PROGRAM));
  EXPECT_NE(code_of(Binary::from_bytes(result), hidden), code_of(binary, hidden));
}

TEST(Patch, AnUnchangedListingGivesTheSameFile) {
  for (const char* name : {"mixed.fatbin", "program", "libsmall.a", "libsmall.so", "hidden.o",
                           "moving.linked.fatbin", "parameters.fatbin"}) {
    const Binary binary = load_fixture(name);
    const Patched result = patch_with(binary, text_of(binary));
    EXPECT_TRUE(result.bytes() == fixture(name)) << name;
    EXPECT_THAT(result.notes(), testing::IsEmpty());
  }
}

TEST(Patch, EntriesStayCompressedAsTheyWereAndOthersKeepTheirBytes) {
  const Binary original = load_fixture("mixed.fatbin");
  for (const std::size_t changed : {0, 1, 3}) {
    const Binary result = patched(original, with_noise(text_of(original, {.images = {changed}})));
    for (const Image& image : original.images()) {
      EXPECT_EQ(result.images()[image.index].compression, image.compression);
      EXPECT_EQ(image_of(result, image.index) == image_of(original, image.index),
                image.index != changed);
    }
  }
}

TEST(Patch, SwapsAWholeImage) {
  const Binary original = load_fixture("kernels.fatbin");
  const Buffer cubin =
      assemble(with_nops(text_of(original, {.images = {1}}, {.module = true}))).bytes;
  EXPECT_TRUE(image_of(patched(original, as_text(cubin), {.images = {1}}), 1) == cubin);
  EXPECT_THAT(patch_refusal(original, as_text(cubin), {.images = {0}}),
              HasSubstr("is for sm_90a, and cannot replace"));
  EXPECT_THAT(patch_refusal(original, as_text(cubin)), HasSubstr("choose one with --image"));

  const std::string module = with_nops(text_of(original, {.images = {2}}, {.module = true}));
  EXPECT_TRUE(image_of(patched(original, module), 2) == assemble(module).bytes);
}

TEST(Patch, FindsAKernelByItsOriginOrElseByItsName) {
  const Binary first = Binary::from_bytes(plain_cubin());
  const std::string text = text_of(first, {.ids = {"0.1"}});
  const Buffer other = patch_with(first, replaced(text, ":S01]", ":S02]")).bytes();
  const Binary both = Binary::from_bytes(
      archive({{"other", other}, {"first", plain_cubin()}, {"twin", plain_cubin()}}));
  const auto changed_images = [&](const std::string& listing, const Selection& selection = {}) {
    const Binary result = patched(both, with_nops(listing), selection);
    std::string changed;
    for (std::size_t i = 0; i < 3; ++i)
      changed += image_of(result, i) != image_of(both, i) ? std::to_string(i) : "";
    return changed;
  };
  EXPECT_EQ(changed_images(text), "12");
  EXPECT_EQ(changed_images(text_of(both, {.ids = {"2.1"}})), "12");
  EXPECT_EQ(changed_images(text, {.ids = {"2.1"}}), "2");
  EXPECT_EQ(changed_images(without(".origin", text), {.images = {0}}), "0");
  EXPECT_THAT(patch_refusal(both, without(".origin", text)),
              HasSubstr("choose with --id: 0.1, 1.1, 2.1"));
}

TEST(Patch, AListingFromAnotherFileKeepsToTheKernelThatItWentInto) {
  const Binary first = Binary::from_bytes(plain_cubin());
  const std::string text = text_of(first, {.ids = {"0.1"}});
  const Binary other = patched(first, replaced(text, ":S01]", ":S02]"));
  const Binary both =
      Binary::from_bytes(archive({{"other", image_of(other, 0)}, {"first", plain_cubin()}}));
  const Patched once = patch_with(both, with_nops(text));
  EXPECT_EQ(patch_with(Binary::from_bytes(once.bytes()), with_nops(text)).bytes(), once.bytes());
  EXPECT_THAT(patch_with(other, with_nops(text)).notes(),
              testing::Contains(HasSubstr("not the code that it was printed from")));
}

TEST(Patch, SaysWhyAListingFitsNothing) {
  const Binary binary = load_fixture("plain.fatbin");
  EXPECT_THAT(patch_refusal(binary, ".target sm_75\n.kernel _Z5scalePfx\nEXIT\n"),
              HasSubstr("has this name; the nearest are below"));
  EXPECT_THAT(patch_refusal(binary, ".target sm_80\n.kernel _Z5scalePff\nEXIT\n"),
              HasSubstr("k.sass:2:1: this kernel is for sm_80"));
  EXPECT_THAT(patch_refusal(binary, ".target sm_75\nEXIT\n"),
              HasSubstr("a `.kernel NAME` line must say"));
  EXPECT_THAT(patch_refusal(binary, text_of(binary) + text_of(binary)),
              HasSubstr("is replaced twice"));
}

// Whatever a line of a listing becomes, the answer is a cubin that can be read, or an error.
TEST(Listings, SurviveDamage) {
  const Binary binary = load_fixture("rdc.o");
  const std::string module = text_of(binary, {.archs = {"sm_90"}}, {.module = true});
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < 400; ++i) {
    std::string text = module;
    for (int j = 0; j < 2; ++j) {
      const std::size_t at =
          text.find_first_of(i % 2 == 0 ? "=" : "0123456789.", random() % (text.size() - 100));
      if (at != std::string::npos)
        text.replace(at + 1, random() % 3, std::to_string(random() >> random() % 32));
    }
    refused += error_of([&] {
                 Binary::from_bytes(assemble(text, {.threads = 1}).bytes).open(0);
               }) != "no error"
                   ? 1
                   : 0;
  }
  EXPECT_GT(refused, 100);
  EXPECT_LT(refused, 400);
}

}  // namespace
}  // namespace unkern::test
