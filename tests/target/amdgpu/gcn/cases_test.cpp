// Each line of cases/PROCESSOR.txt has an instruction's dwords and llvm-objdump's text, which
// llvm-mc turns back into them. `python3 -m conformance.amdgpu.cases` wrote them.

#include "target/amdgpu/gcn/dwords.h"

namespace unkern::test {
namespace {

TEST(Cases, ReadAndAssembleAsLlvmHasThem) {
  std::size_t count = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(source_path("tests/target/amdgpu/gcn/cases"))) {
    const Gpu gpu(file.path().stem().string());
    const std::string cases = read_text(file);
    for (const std::string_view line : split(cases, '\n')) {
      const std::string_view dwords = line.substr(0, line.find("  "));
      const std::string_view text = line.substr(dwords.size() + 2);
      ASSERT_EQ(gpu.text(dwords, Style::kLlvm), text) << file;
      ASSERT_EQ(gpu.assemble(text), code_of(dwords)) << file << line;
      // What llvm-mc writes needs nothing spelled out.
      ASSERT_THAT(gpu.text(dwords), testing::Not(testing::ContainsRegex("bits\\[|\\.inst")))
          << file;
      ++count;
    }
  }
  EXPECT_GT(count, 4000U);
}

}  // namespace
}  // namespace unkern::test
