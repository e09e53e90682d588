// Whatever is done to a file, the library returns or throws Error, and prints only text.
// The sanitizer build makes this a test of every bounds check. UNKERN_SEED picks other mutations.

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include <unkern/inventory.h>
#include <unkern/verify.h>

#include "helpers/corruption.h"
#include "helpers/files.h"

namespace unkern::test {
namespace {

class Corruption : public testing::TestWithParam<const char*> {
 protected:
  /// Returns whether any error was reported.
  static bool exercise(const Buffer& bytes, bool decode) {
    try {
      const Binary binary = Binary::from_bytes(bytes);
      const Scope scope = {.threads = 1};
      const Problems problems = list(binary, {scope}, expect_text);
      std::ranges::for_each(problems.errors, expect_text);
      if (decode) {
        disassemble(binary, {{scope}, {Style::kSource}}, expect_text);
        disassemble(binary, {{scope}, {Style::kCuobjdump}}, expect_text);
        // A broken layout may not come back, but every word must.
        EXPECT_THAT(verify(binary, {scope}).findings,
                    testing::Not(testing::ContainsRegex(", [1-9][0-9]* difference")));
      }
      return !problems.errors.empty();
    } catch (const Error& error) {
      expect_text(error.what());
      return true;
    }
  }
};

TEST_P(Corruption, RandomChangesAreSurvived) {
  const unsigned seed = corruption_seed();
  std::mt19937 random(seed);
  const Buffer original = fixture(GetParam());
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", round " << round);
    refused += exercise(corrupted(original, random), round % 10 == 0) ? 1 : 0;
  }
  EXPECT_GT(refused, 0);
}

TEST_P(Corruption, TruncationIsNoticed) {
  const Buffer original = fixture(GetParam());
  // Odd sizes, since an archive that ends between two members is a sound one.
  for (std::size_t size = 1; size < original.size(); size += 14) {
    EXPECT_TRUE(exercise({original.data(), original.data() + size}, false)) << size;
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Corruption,
                         testing::Values("small.sm_90a.cubin", "cuda12.sm_86.cubin", "mixed.fatbin",
                                         "libsmall.a", "program", "hidden.o"));

}  // namespace
}  // namespace unkern::test
