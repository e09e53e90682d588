// Among these are the descriptors for which llvm-objdump prints what llvm-mc refuses or misreads.

#include <random>

#include "target/amdgpu/code_object/fixtures.h"

namespace unkern::test {
namespace {

/// The listing of `scale` with a changed descriptor, once it is known to come back.
std::string listing_with(std::string_view name, const std::function<void(Buffer&)>& change) {
  const Buffer image = with_descriptor(amd_fixture(name), change);
  const Binary binary = Binary::from_bytes(image);
  const std::string listing = listing_of(binary, "scale");
  // The skeleton has the descriptor's old bytes too, so the block is tried on another.
  const Binary result = patched(load_amd(name), listing);
  const amdgpu::CodeObject ours{elf::Model(image)};
  const Buffer again = image_of(result, 0);
  const amdgpu::CodeObject theirs{elf::Model(again)};
  EXPECT_THAT(theirs.functions[2].descriptor,
              testing::ElementsAreArray(ours.functions[2].descriptor));
  EXPECT_EQ(assemble(module_of(binary)).bytes, image);
  return listing;
}

std::string block_error(std::string_view target, std::string_view lines) {
  return error_of([&] {
    assemble(concat(".target ", target, "\n.kernel k\ns_endpgm\n.amdhsa_kernel k\n", lines,
                    "\n.end_amdhsa_kernel\n"));
  });
}

TEST(Descriptors, NoMoreSgprsAreNamedThanThereAre) {
  EXPECT_THAT(listing_with("gfx803.co", [](Buffer& bytes) { amdgpu::kSgprBlocks.set(bytes, 12); }),
              AllOf(HasSubstr(".amdhsa_next_free_sgpr 102\n"), Not(HasSubstr(".descriptor"))));
  EXPECT_THAT(listing_with("gfx803.co", [](Buffer& bytes) { amdgpu::kSgprBlocks.set(bytes, 13); }),
              AllOf(HasSubstr(".amdhsa_next_free_sgpr 102\n"), Not(HasSubstr(".descriptor")),
                    Not(HasSubstr("reserve_flat"))));
}

TEST(Descriptors, TheXnackMaskIsLeftToTheTarget) {
  EXPECT_THAT(listing_with("gfx90a.co", [](Buffer& bytes) { amdgpu::kSgprBlocks.set(bytes, 5); }),
              AllOf(HasSubstr(".amdhsa_next_free_sgpr 44\n"), Not(HasSubstr("xnack_mask"))));
}

TEST(Descriptors, SgprBlocksOnGfx10FollowTheBlock) {
  EXPECT_THAT(listing_with("wave64.co", [](Buffer& bytes) { amdgpu::kSgprBlocks.set(bytes, 3); }),
              HasSubstr(".end_amdhsa_kernel\n.descriptor bits[391:390]=0x3\n"));
}

TEST(Descriptors, TheUserSgprCountOnGfx11IsSaid) {
  EXPECT_THAT(listing_with("gfx1100.co",
                           [](Buffer& bytes) {
                             amdgpu::BitField{amdgpu::kRsrc2 + 1, 5}.set(bytes, 15);
                           }),
              AllOf(HasSubstr(".amdhsa_user_sgpr_count 15\n"), Not(HasSubstr(".descriptor"))));
}

TEST(Descriptors, ReservedBitsAreKept) {
  EXPECT_THAT(listing_with("gfx1201.co", [](Buffer& bytes) { bytes[12] = bytes[63] = 0x80; }),
              HasSubstr(".descriptor bits[103]=0x1\n.descriptor bits[511]=0x1\n"));
}

TEST(Descriptors, AnyBytesComeBack) {
  std::mt19937 random(1);
  for (const char* name : {"gfx803.co", "gfx90a.co", "preload.co", "wave64.co", "gfx1100.co",
                           "gfx1201.co", "gfx1250.co", "v2.co", "gfx600.co"}) {
    for (int round = 0; round < 20; ++round) {
      const Buffer image = with_descriptor(amd_fixture(name), [&](Buffer& bytes) {
        std::ranges::generate(bytes, std::ref(random));
      });
      EXPECT_EQ(assemble(module_of(Binary::from_bytes(image))).bytes, image) << name << round;
    }
  }
}

TEST(Descriptors, OneOfTheWrongSizeOrAlignmentIsData) {
  EXPECT_THAT(listing_of(load_amd("odd.co"), "lame"), Not(HasSubstr(".amdhsa_kernel")));
  EXPECT_THAT(module_of(load_amd("odd.co")), HasSubstr(".word 0x1020304, 0x1020304"));
  Buffer image = amd_fixture("gfx803.co");
  edit<Elf64_Sym>(image, symbol_offset(image, "scale.kd"),
                  [](Elf64_Sym& symbol) { symbol.st_value += 4; });
  EXPECT_THAT(listing_of(Binary::from_bytes(image), "scale"), Not(HasSubstr(".amdhsa_kernel")));
  EXPECT_EQ(assemble(module_of(Binary::from_bytes(image))).bytes, image);
}

TEST(Descriptors, Version2HasItsOwnBlock) {
  const Binary binary = load_amd("v2.co");
  const std::string listing = listing_of(binary, "scale");
  EXPECT_THAT(listing, AllOf(HasSubstr(".amd_kernel_code_t\n"),
                             HasSubstr("kernarg_segment_byte_size = 16\n")));
  const Binary result = patched(binary, with_lines(listing, "v_mov_b32 v99, 0\n"));
  EXPECT_THAT(module_of(result), AllOf(HasSubstr("workitem_vgpr_count = 100\n"),
                                       HasSubstr("granulated_workitem_vgpr_count = 24\n"),
                                       HasSubstr("NumVGPRs:        100\n")));
}

TEST(Descriptors, WhatLlvmRefusesIsRefused) {
  const std::string counts = ".amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 4\n";
  EXPECT_EQ(block_error("gfx900", counts), "no error");
  EXPECT_THAT(block_error("gfx900", ".amdhsa_next_free_vgpr 4"),
              HasSubstr("lacks .amdhsa_next_free_sgpr"));
  EXPECT_THAT(block_error("gfx90a", counts), HasSubstr("lacks .amdhsa_accum_offset"));
  EXPECT_THAT(block_error("gfx90a", counts + ".amdhsa_accum_offset 8"),
              HasSubstr("within the VGPRs"));
  EXPECT_THAT(block_error("gfx900", counts + counts),
              HasSubstr("listing:7:1: this block has said that already"));
  EXPECT_THAT(block_error("gfx900", ".amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 104"),
              HasSubstr("not so many SGPRs"));
  EXPECT_THAT(block_error("gfx900:xnack+", counts + ".amdhsa_reserve_xnack_mask 0"),
              HasSubstr("contradicts"));
  EXPECT_THAT(block_error("gfx900", counts + ".amdhsa_wavefront_size32 1"),
              HasSubstr("gfx900 does not have"));
  EXPECT_THAT(block_error("gfx900", counts + ".amdhsa_ieee_mod 1"),
              HasSubstr("did you mean `ieee_mode`"));
  EXPECT_THAT(block_error("gfx900", counts + ".amdhsa_ieee_mode 2"), HasSubstr("from 0 to 1"));
}

}  // namespace
}  // namespace unkern::test
