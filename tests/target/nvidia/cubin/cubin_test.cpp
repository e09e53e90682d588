#include "target/nvidia/cubin/cubin.h"

#include <gmock/gmock.h>

#include "helpers/files.h"

namespace unkern::test {
namespace {

using nvidia::read_cubin;
using testing::EndsWith;
using testing::HasSubstr;

TEST(Cubin, ReadsTheArchitectureFromEveryLayout) {
  for (const auto& [name, arch] : {std::pair{"cuda12.sm_86.cubin", "sm_86"},
                                   {"cuda12.sm_90a.cubin", "sm_90a"},
                                   {"cuda12.sm_100a.cubin", "sm_100a"},
                                   {"small.sm_90a.cubin", "sm_90a"}}) {
    const Buffer bytes = fixture(name);
    const nvidia::Cubin cubin = read_cubin(bytes);
    EXPECT_EQ(cubin.target.name(), arch) << name;
    ASSERT_EQ(cubin.kernels.size(), 2U) << name;
    EXPECT_EQ(cubin.kernels[1].name, "_Z5scalePff") << name;
    EXPECT_EQ(cubin.kernels[1].registers, 8U) << name;
  }
}

TEST(Cubin, ANamelessSymbolTakesItsSectionsName) {
  Buffer bytes = plain_cubin();
  edit<Elf64_Sym>(bytes, symbol_offset(bytes, "_Z5scalePff"), [](auto& sym) { sym.st_name = 0; });
  const Kernel kernel = read_cubin(bytes).kernels.at(1);
  EXPECT_EQ(kernel.name, "_Z5scalePff");
  EXPECT_EQ(kernel.registers, 8U);
}

TEST(Cubin, KernelsThatShareANameKeepTheirOwnAttributes) {
  for (const std::string_view name : {"", "same"}) {
    Buffer bytes = plain_cubin();
    rename(bytes, "_Z5scalePdd", name);
    rename(bytes, "_Z5scalePff", name);
    const auto kernels = read_cubin(bytes).kernels;
    ASSERT_EQ(kernels.size(), 2U);
    EXPECT_EQ(kernels[0].name, name);
    EXPECT_EQ(kernels[1].name, name);
    EXPECT_EQ(kernels[0].parameters.at(1).size, sizeof(double));
    EXPECT_EQ(kernels[1].parameters.at(1).size, sizeof(float));
  }
}

TEST(Cubin, CodeMustBeWholeInstructions) {
  Buffer bytes = plain_cubin();
  edit<Elf64_Shdr>(bytes, section_header_offset(bytes, ".text._Z5scalePff"),
                   [](auto& section) { section.sh_size -= 8; });
  EXPECT_THAT(error_of([&] { read_cubin(bytes); }), EndsWith("are not whole instructions"));
}

TEST(Cubin, ABrokenAttributeIsPlaced) {
  Buffer bytes = plain_cubin();
  edit<Elf64_Shdr>(bytes, section_header_offset(bytes, ".nv.info"),
                   [](auto& section) { section.sh_size = 20; });
  EXPECT_THAT(error_of([&] { read_cubin(bytes); }),
              HasSubstr(".nv.info at 0xc: record runs past the section"));
}

}  // namespace
}  // namespace unkern::test
