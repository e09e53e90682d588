#include "input/walk.h"

#include <gmock/gmock.h>

#include "helpers/files.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

struct Visited {
  std::string ids;
  Problems problems;
};

Visited visit_all(const Buffer& bytes, const Scope& scope) {
  Visited result;
  const auto print_ids = [](const input::Piece& piece, TextBuffer& out) {
    for (const Kernel* kernel : piece.kernels) put(out, " ", kernel->id());
  };
  const auto gather = [&](const input::Piece&, std::string_view text) { result.ids += text; };
  result.problems =
      input::walk(Binary::from_bytes(bytes, "f"), scope,
                  {input::machine_code_in_pieces, input::stateless(print_ids), gather});
  result.ids.erase(0, 1);
  return result;
}

/// The selected ids, or the error.
std::string selected(const Selection& selection, std::string_view name = "mixed.fatbin") {
  std::string ids;
  const std::string error = error_of([&] { ids = visit_all(fixture(name), {selection}).ids; });
  return ids.empty() ? error : ids;
}

TEST(Selection, ByArchitectureImageAndId) {
  EXPECT_EQ(selected({}), "0.1 0.2 1.1 1.2 3.1 3.2");
  EXPECT_EQ(selected({.archs = {"sm_90"}}), "1.1 1.2");
  EXPECT_EQ(selected({.archs = {"sm_100f", "sm_75"}}), "0.1 0.2 3.1 3.2");
  EXPECT_EQ(selected({.images = {3}}), "3.1 3.2");
  EXPECT_EQ(selected({.ids = {"3.1", "1.2"}}), "1.2 3.1");
  EXPECT_EQ(selected({.archs = {"sm_90a"}, .names = {"*float*"}}), "1.2");
}

TEST(Selection, ByEverySpellingOfAName) {
  for (const char* name :
       {"_Z5scalePff", "scale(float*, float)", "*Pff", "scale(f*", "_Z?scaleP[f]f"}) {
    EXPECT_EQ(selected({.names = {name}}), "0.2 1.2 3.2") << name;
  }
  EXPECT_EQ(selected({.images = {0}, .names = {"scale"}}), "0.1 0.2");
}

TEST(Selection, ATemplateAnswersWithOrWithoutItsArguments) {
  const std::string demo = read_text(source_path("examples/demo.fatbin"));
  for (const char* name : {"block_sum", "block_sum<256>", "block*"}) {
    const Selection selection = {.images = {0}, .names = {name}};
    EXPECT_EQ(visit_all({demo.begin(), demo.end()}, {selection}).ids, "0.1") << name;
  }
}

TEST(Selection, APointersStarIsNoWildcard) {
  Buffer bytes = plain_cubin();
  rename(bytes, "_Z5scalePdd", "_Z1fPfif");
  rename(bytes, "_Z5scalePff", "_Z1fPff");
  EXPECT_EQ(visit_all(bytes, {{.names = {"f(float*, float)"}}}).ids, "0.2");
}

TEST(Selection, MatchingNothingSaysWhatThereIs) {
  EXPECT_THAT(selected({.names = {"evict_lsat"}}, "kernels.fatbin"),
              HasSubstr("f: no kernel matches 'evict_lsat'; the nearest:\n  evict_last\n"));
  EXPECT_THAT(selected({.archs = {"sm_9"}}), EndsWith("holds sm_75, sm_90a, sm_100f"));
  EXPECT_EQ(selected({.images = {4}}), "f: there is no image 4; the last is 3");
  EXPECT_EQ(selected({.ids = {"0.3"}}), "f: no selected kernel has the id 0.3");
  EXPECT_THAT(selected({.ids = {"3"}}), HasSubstr("not a kernel id"));
  EXPECT_THAT(selected({.images = {2}}), HasSubstr("only ptx"));
}

TEST(Selection, OneNameThatMatchesNothingIsReportedBesideTheResults) {
  const Visited result = visit_all(plain_cubin(), {{.names = {"*Pdd", "typo"}}});
  EXPECT_EQ(result.ids, "0.1");
  EXPECT_THAT(result.problems.errors, ElementsAre(HasSubstr("no kernel matches 'typo'")));
}

TEST(Walk, LargeImagesAreSharedOutInOrderAndABadOneIsReportedOnce) {
  Buffer large = plain_cubin();
  large.resize(1 << 20);
  Buffer bad = large;
  edit<Elf64_Shdr>(bad, section_header_offset(bad, ".symtab"), [](auto& s) { s.sh_link = 999; });
  const Buffer bytes = archive({{"a", large}, {"b", bad}, {"c", large}, {"d", plain_cubin()}});
  for (const unsigned threads : {1, 2, 9}) {
    const Visited result = visit_all(bytes, {.threads = threads});
    EXPECT_EQ(result.ids, "0.1 0.2 2.1 2.2 3.1 3.2");
    EXPECT_THAT(result.problems.errors, ElementsAre(HasSubstr("f: image 1 (sm_75): symbol names")));
  }
}

}  // namespace
}  // namespace unkern::test
