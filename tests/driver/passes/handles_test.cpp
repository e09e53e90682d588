// tests/python has most of what passes do. These are for the sanitizers, which do not see those.

#include <gmock/gmock.h>
#include <unkern/editable.h>

#include <random>

#include "helpers/files.h"

namespace unkern::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Editable, HandlesOutliveTheirBinary) {
  const EditableInstruction first =
      EditableBinary::load(fixture_path("small.sm_90a.cubin")).kernel({.ids = {"0.1"}}).at(0);
  first.set_stall(12);
  EXPECT_EQ(first.line(), "[B------:R-:W-:Y:S12]       LDC R1, c[0x0][0x28] ;");
  EXPECT_THAT(first.writes(), ElementsAre("R1"));
}

TEST(Editable, EditsOutliveTheirHandles) {
  const auto binary = EditableBinary::load(fixture_path("kernels.fatbin"));
  for (const EditableKernel& kernel : binary.kernels()) kernel.insert(0, "NOP");
  const EditableBinary saved(Binary::from_bytes(binary.assemble().bytes));
  EXPECT_EQ(saved.kernels().size(), 18);
  for (const EditableKernel& kernel : saved.kernels()) EXPECT_EQ(kernel.at(0).text(), "NOP ;");
}

TEST(Editable, NewLinesReadLikeOldOnesAndBranchToLabels) {
  const EditableKernel kernel =
      EditableBinary::load(fixture_path("small.sm_90a.cubin")).kernel({.ids = {"0.1"}});
  kernel.insert(0, "@p0 lds.u8 r2, [r4]");
  EXPECT_EQ(kernel.at(0).mnemonic(), "LDS");
  EXPECT_THAT(kernel.at(0).modifiers(), ElementsAre("U8"));
  EXPECT_THAT(error_of([&] { kernel.insert(0, "BRA 0x20 ;"); }),
              testing::HasSubstr("insert a label"));
}

void edit_at_random(const EditableKernel& kernel, const std::string& move) {
  std::mt19937 random(1);
  std::vector<EditableInstruction> expected = kernel.instructions();
  for (int round = 0; round < 60; ++round) {
    const std::size_t index = random() % expected.size();
    const EditableInstruction old = expected[index];
    const std::string text(old.text());
    EXPECT_THAT(error_of([&] { kernel.replace(index, "nonsense a@b"); }), HasSubstr("nonsense"));
    if (round % 3 == 0) {
      kernel.remove(index);
      expected.erase(expected.begin() + index);
      EXPECT_THAT(error_of([&] { old.offset(); }), HasSubstr("has been removed"));
    } else {
      kernel.insert(index, move + std::to_string(round));
      expected.insert(expected.begin() + index, kernel.at(index));
      EXPECT_EQ(expected[index].operands().at(1), std::to_string(round));
      EXPECT_EQ(expected[index].writes().size(), 1);
      EXPECT_GT(old.offset(), expected[index].offset());
    }
    EXPECT_EQ(old.text(), text);
    ASSERT_EQ(kernel.instructions(), expected);
  }
}

TEST(Editable, HandlesFollowRandomEdits) {
  const auto nvidia = EditableBinary::load(fixture_path("kernels.fatbin"));
  edit_at_random(nvidia.kernel({.ids = {"1.5"}}), "MOV R0, ");
  const auto amd = EditableBinary::load(source_path("tests/fixtures/amd/gfx90a.co"));
  edit_at_random(amd.kernel({.names = {"scale"}}), "v_mov_b32 v0, ");
}

}  // namespace
}  // namespace unkern::test
