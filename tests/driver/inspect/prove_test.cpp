// The C++ interface of proofs, and the command's exit status. What is and is not proved is tested
// in tests/python/test_prove_*.py.

#include <unkern/prove.h>

#include "driver/inspect/kernels.h"
#include "helpers/process.h"

namespace unkern::test {
namespace {

// Kernel k stores the result of `line`, which is the listing's fifth.
std::string storing(std::string_view line) {
  return kernel_text("sm_90", concat(".shared 2048\nS2R R0, SR_TID.X\n", line,
                                     "\nSTS [R0], R2\nEXIT\n.kernel idle\nEXIT\n"));
}

const std::string kSum = storing("IADD3 R2, R0, 0x1, RZ");
const std::string kSumByCopy = storing("IADD3 R3, R0, 0x1, RZ\nMOV R2, R3");
const std::string kOtherSum = storing("IADD3 R2, R0, 0x2, RZ");

TEST(Prove, AnswersForEachSelectedKernel) {
  const Binary before = load_listing(kSum);
  EXPECT_TRUE(prove(before, load_listing(kSumByCopy)).proved());

  const Binary after = load_listing(kOtherSum);
  const Proofs proofs = prove(before, after);
  EXPECT_FALSE(proofs.proved());
  ASSERT_EQ(proofs.kernels.size(), 2U);
  EXPECT_EQ(proofs.kernels[0].name, "k");
  EXPECT_FALSE(proofs.kernels[0].proved);
  EXPECT_EQ(proofs.kernels[0].offset, 0x10U);
  EXPECT_THAT(proofs.kernels[0].message, HasSubstr("line 5"));
  EXPECT_TRUE(proofs.kernels[1].proved);
  EXPECT_EQ(proofs.kernels[1].offset, std::nullopt);

  DecodeOptions options;
  options.selection.names = {"idle"};
  EXPECT_TRUE(prove(before, after, options).proved());
}

TEST(Prove, NoKernelIsNoProof) { EXPECT_FALSE(Proofs().proved()); }

TEST(Prove, PatchRefusesAnotherResultOnlyIfAskedTo) {
  const Binary binary = load_listing(kSum);
  const std::string text = replaced(text_of(binary), "R0, 0x1", "R0, 0x2");
  const std::array edit{Replacement{"k.sass", text}};
  EXPECT_THAT(patch(binary, edit).notes(), ElementsAre(HasSubstr("not proved")));
  EXPECT_THAT(error_of([&] { patch(binary, edit, {}, {.same = true}); }), HasSubstr("not proved"));
}

TEST(Prove, TheExitStatusTellsNoProofFromBadInput) {
  const Scratch scratch;
  const std::string before = scratch.write("before.sass", as_bytes(kSum));
  const auto status_for = [&](std::string_view after) {
    return run_unkern({"prove", before, scratch.write("after.sass", as_bytes(after))}).status;
  };
  EXPECT_EQ(status_for(kSumByCopy), 0);
  EXPECT_EQ(status_for(kOtherSum), 1);
  EXPECT_EQ(status_for(storing("IADD3 R2")), 2);
  EXPECT_EQ(run_unkern({"prove", before}).status, 2);
  EXPECT_EQ(run_unkern({"prove", before, before, "-k", "absent"}).status, 2);
}

}  // namespace
}  // namespace unkern::test
