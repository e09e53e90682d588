// The expected resources are those that `cuobjdump -res-usage` prints.

#include <gtest/gtest.h>

#include <unkern/binary.h>

#include "helpers/files.h"

namespace unkern::test {

TEST(Kernel, HasItsResourcesParametersAndInnerFunctions) {
  const Module module = Binary::load(fixture_path("kernels.fatbin")).open(1);
  const Kernel& kernel = module.kernels()[0];
  EXPECT_EQ(module.arch(), "sm_90a");
  EXPECT_EQ(kernel.id(), "1.1");
  EXPECT_EQ(kernel.name, "caller");
  EXPECT_EQ(kernel.registers, 14U);
  EXPECT_EQ(kernel.shared, 1280U);
  EXPECT_EQ(kernel.frame_size, 32U);
  EXPECT_EQ(kernel.stack_size, 32U);
  ASSERT_EQ(kernel.parameters.size(), 3U);
  EXPECT_EQ(kernel.parameters[1].size, 1U);
  EXPECT_EQ(kernel.parameters[2].offset, 16U);
  ASSERT_EQ(kernel.functions.size(), 1U);
  EXPECT_EQ(kernel.functions[0].name, "$caller$_Z4pickii");
  EXPECT_EQ(kernel.functions[0].offset, 0x150U);
}

TEST(Kernel, ADeviceFunctionIsNoEntry) {
  const Module module = Binary::load(fixture_path("rdc.o")).open(1);
  ASSERT_EQ(module.kernels().size(), 2U);
  EXPECT_EQ(module.kernels()[0].demangled(), "twice(float)");
  EXPECT_FALSE(module.kernels()[0].is_entry);
  EXPECT_TRUE(module.kernels()[1].is_entry);
}

TEST(Kernel, APlainNameIsNotDemangledAsAType) { EXPECT_EQ(Kernel{.name = "f"}.demangled(), "f"); }

TEST(Kernel, AStaticOneIsDemangledWithoutItsFile) {
  EXPECT_EQ(Kernel{.name = "__nv_static_22__885ac2e5_5_st_cu_main__Z5scalePf"}.demangled(),
            "scale(float*)");
}

TEST(Module, GoesByTheCubinWhereItsEntryDisagrees) {
  Buffer bytes = fixture("plain.fatbin");
  const Buffer cubin = cubin_for(86);
  std::ranges::copy_backward(cubin, bytes.end());
  EXPECT_EQ(Binary::from_bytes(bytes).open(0).arch(), "sm_86");
  EXPECT_EQ(Binary::load(fixture_path("mixed.fatbin")).open(3).arch(), "sm_100f");
}

}  // namespace unkern::test
