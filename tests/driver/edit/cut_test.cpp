// Listings that have lost their end, as after a full disk or a careless paste.

#include "driver/edit/editing.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

/// As a release that wrote version 1 printed it.
std::string as_version_1(const std::string& text) {
  return map_lines(text, [](const std::string& line) -> std::string {
    if (line == ".end\n" || line.starts_with(".abi ")) return "";
    if (line.starts_with(".extern ")) return line.substr(0, line.find_first_of(" \n", 8)) + '\n';
    return line == ".version 2\n" ? ".version 1\n" : line;
  });
}

struct Sample {
  const char* file;
  const char* id;
};
constexpr Sample kSamples[] = {{"moving.fatbin", "0.1"},
                               {"small.sm_90a.cubin", "0.1"},
                               {"../amd/gfx90a.co", "0.3"},
                               {"../amd/relocatable.o", "0.1"}};

std::vector<std::string> cuts_of(const std::string& text) {
  std::vector<std::string> cuts;
  for (std::size_t end = text.find('\n'); end + 1 < text.size(); end = text.find('\n', end + 1))
    cuts.push_back(text.substr(0, end + 1));
  return cuts;
}

TEST(Cuts, EveryOneOfVersion2IsRefused) {
  for (const auto [file, id] : kSamples) {
    const Binary binary = load_fixture(file);
    for (const std::string& text :
         {text_of(binary, {.ids = {id}}), text_of(binary, {.images = {0}}, {.module = true})}) {
      for (const std::string& cut : cuts_of(text))
        ASSERT_THAT(patch_refusal(binary, cut, {.images = {0}}), HasSubstr("has been cut off"));
    }
  }
}

TEST(Cuts, OneOfVersion1IsRefusedOrLosesNothing) {
  for (const auto [file, id] : kSamples) {
    const Binary binary = load_fixture(file);
    const bool is_large = std::string_view(file) == "moving.fatbin";
    for (const bool module : {false, true}) {
      if (module && is_large) continue;
      const std::string text = as_version_1(module ? text_of(binary, {}, {.module = true})
                                                   : text_of(binary, {.ids = {id}}));
      EXPECT_TRUE(patch_with(binary, text).bytes() == fixture(file)) << file;
      for (const std::string& cut : cuts_of(text)) {
        error_of([&] {
          const Buffer result = module ? assemble(cut).bytes : patch_with(binary, cut).bytes();
          EXPECT_TRUE(result == fixture(file))
              << file << " ends " << cut.substr(cut.size() - std::min(cut.size(), 100UL));
        });
      }
    }
  }
}

TEST(Cuts, AnEndLineVouchesForADeletedAttribute) {
  const Binary binary = load_fixture("moving.fatbin");
  const std::string text =
      without(".attribute CRS_STACK_SIZE", as_version_1(text_of(binary, {.ids = {"0.1"}})));
  EXPECT_THAT(patch_refusal(binary, text), HasSubstr("close it with an `.end` line"));
  EXPECT_EQ(patch_refusal(binary, text + ".end\n"), "no error");
}

TEST(Cuts, AModuleNeedsTheVariablesThatItNames) {
  const std::string text =
      text_of(load_fixture("moving.fatbin"), {.images = {0}}, {.module = true});
  EXPECT_THAT(error_of([&] { assemble(without("    .word 0x3f800000", text)); }),
              HasSubstr("section 25 has 0 bytes in this listing, and weights ends at 16"));
}

TEST(Cuts, AModuleWithNoKernelsNeedsAllOfItsLastSection) {
  const std::string text =
      ".version 1\n.module 0000000000000000 sections=2 names=1\n.section 0 \"\"\n"
      ".section 1 .shstrtab type=STRTAB size=11\n.string \"\"\n";
  EXPECT_THAT(error_of([&] { assemble(text); }), HasSubstr("has 1 of its 11 bytes"));
}

TEST(Cuts, WhatFollowsAnEndIsAFurtherListing) {
  const Binary binary = load_fixture("moving.fatbin");
  const std::string first = with_nops(text_of(binary, {.ids = {"0.2"}}));
  const std::string second = with_nops(text_of(binary, {.ids = {"1.2"}}));
  EXPECT_TRUE(patch_with(binary, first + second).bytes() ==
              patch_with(patched(binary, first), second).bytes());
  EXPECT_THAT(patch_refusal(binary, without(".end", first) + second), HasSubstr("cut off"));
}

}  // namespace
}  // namespace unkern::test
