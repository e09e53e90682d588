// Where an address leads is read back through the listing, whose names conformance/amdgpu/edits.py
// checks against LLVM.

#include "target/amdgpu/code_object/fixtures.h"

namespace unkern::test {
namespace {

std::string with_nop_behind_each(const std::string& listing) {
  return map_lines(listing, [](const std::string& line) {
    const bool is_instruction = line.starts_with("    ") && std::islower(line[4]) != 0 &&
                                line.find(" = ") == std::string::npos;
    // A clause cannot start with one.
    return is_instruction && !line.starts_with("    s_clause") ? line + nops(1) : line;
  });
}

/// Without what tells of offsets.
std::string outline(const std::string& listing) {
  return map_lines(listing, [](const std::string& line) {
    if (line.starts_with(".origin") || line == nops(1)) return std::string();
    // LLVM 14 left the XNACK mask out of its counts, and an edited module has room for it.
    if (line.find("_sgpr") != std::string::npos) return std::string();
    if (line.starts_with(".D")) return std::string(".D:\n");
    return line.find("unnamed.1@") != std::string::npos ? line.substr(0, line.find("+pc")) : line;
  });
}

std::string kernels_of_module(const Binary& binary) {
  const std::string listing = module_of(binary);
  return listing.substr(listing.find("\n.kernel "));
}

/// Each function that the descriptors and the dynamic relocations lead to the very start of.
std::vector<std::string> pointed_to(const Buffer& image) {
  const amdgpu::CodeObject object{elf::Model(image)};
  std::vector<std::string> names;
  const auto add = [&](std::uint64_t address) {
    const amdgpu::FunctionSymbol* function = object.function_at(address);
    names.emplace_back(function != nullptr && function->address == address ? function->name : "?");
  };
  for (const amdgpu::FunctionSymbol& function : object.functions) {
    if (function.descriptor.empty()) continue;
    EXPECT_EQ(function.address % 256, 0U);
    add(function.descriptor_address + amdgpu::kEntryOffset.get(function.descriptor));
  }
  for (const elf::Relocation& relocation :
       object.elf.sections[object.elf.find(".rela.dyn")].relocations()) {
    names.emplace_back(object.elf.sections[object.section_at(relocation.offset)].name);
    add(relocation.addend);
  }
  for (const Elf64_Phdr& segment : object.elf.segments) {
    if (segment.p_type == PT_LOAD) {
      EXPECT_EQ((segment.p_vaddr - segment.p_offset) % segment.p_align, 0U);
    }
  }
  return names;
}

class Moving : public testing::TestWithParam<const char*> {};

TEST_P(Moving, ANopBehindEveryInstruction) {
  const Binary binary = load_amd(GetParam());
  const Assembly module = assemble(with_nop_behind_each(module_of(binary)));
  const Patched result = patch_with(binary, with_nop_behind_each(text_of(binary)));
  EXPECT_THAT(result.notes(), testing::Each(HasSubstr(" the same")));
  for (const Buffer& image : {module.bytes, result.bytes()}) {
    const Binary moved = Binary::from_bytes(image);
    EXPECT_GT(moved.open(0).kernels()[0].code.size(), binary.open(0).kernels()[0].code.size());
    // The `.D` labels show that debug information refers to the same instructions as before.
    EXPECT_EQ(outline(kernels_of_module(moved)), outline(kernels_of_module(binary)));
    EXPECT_EQ(verify(moved).findings, "");
    EXPECT_EQ(pointed_to(image), pointed_to(amd_fixture(GetParam())));
  }
}

TEST_P(Moving, OtherFunctionsFollowOneThatGrowsAndShrinks) {
  const Binary binary = load_amd(GetParam());
  const std::string first = text_of(binary, {.ids = {"0.1"}});
  const Buffer image = patch_with(binary, with_lines(first, nops(3000))).bytes();
  const Binary grown = Binary::from_bytes(image);
  EXPECT_EQ(outline(text_of(grown)), outline(text_of(binary)));
  EXPECT_EQ(pointed_to(image), pointed_to(amd_fixture(GetParam())));
  const Binary shrunk = patched(grown, without(nops(1), text_of(grown, {.ids = {"0.1"}})));
  EXPECT_EQ(outline(text_of(shrunk)), outline(text_of(binary)));
  EXPECT_LT(shrunk.images()[0].size, grown.images()[0].size - 4096);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Moving, testing::ValuesIn(kCodeObjects));

TEST(Refusals, ABranchThatNoLongerReaches) {
  const Binary binary = load_amd("odd.co");
  EXPECT_THAT(patch_refusal(binary, replaced(listing_of(binary, "first"),
                                             "island:", ".zero 131072\nisland:")),
              AllOf(HasSubstr("k.sass:"), HasSubstr("no longer reaches")));
  EXPECT_THAT(patch_refusal(binary, appended(listing_of(binary, "helper"), ".zero 131072\n")),
              HasSubstr("at second+0x0: this branch no longer reaches first+0x"));
}

TEST(Refusals, APlaceWhoseLabelIsGone) {
  const Binary binary = load_amd("odd.co");
  const std::string listing = with_lines(without("inner:", listing_of(binary, "first")), nops(1));
  EXPECT_THAT(patch_refusal(binary, listing), HasSubstr("at second+0x0: this refers to first+0x"));
}

TEST(Refusals, AProgramCounterThatIsNotFollowed) {
  const Binary binary = load_amd("gfx803.co");
  const Binary odd = patched(
      binary, with_lines(listing_of(binary, "twice"), "s_getpc_b64 s[8:9]\ns_mov_b32 s0, s8\n"));
  const std::string twice = listing_of(odd, "twice");
  const std::string scale = listing_of(odd, "scale");
  EXPECT_THAT(twice, HasSubstr(".fixed 0x4, "));
  EXPECT_THAT(patch_refusal(odd, appended(twice, nops(1))), HasSubstr("code would move"));
  EXPECT_THAT(patch_refusal(odd, with_lines(scale, nops(3000))),
              HasSubstr("at _Z5twicef+0x4: what becomes of the program counter"));
  EXPECT_EQ(patch_refusal(odd, replaced(scale, "s_endpgm", "s_endpgm 1")), "no error");
  EXPECT_THAT(patch_with(odd, with_lines(scale, nops(3000)) + without(".fixed", twice)).notes(),
              testing::Contains(HasSubstr("it is taken not to lead out")));
}

TEST(Refusals, APairThatIsTouchedOnItsWay) {
  const Binary binary = load_amd("gfx803.co");
  const std::string listing =
      replaced(listing_of(binary, "twice"), "    s_addc_u32", "s_mov_b32 s5, 0\ns_addc_u32");
  EXPECT_THAT(patch_refusal(binary, listing), HasSubstr("`pc` needs an s_getpc_b64"));
}

TEST(Refusals, AnUpperHalfThatDoesNotSuit) {
  const Binary binary = load_amd("gfx803.co");
  const std::string listing = listing_of(binary, "twice");
  EXPECT_THAT(patch_refusal(binary, replaced(listing, "coefficients@rel32@hi+pc", "0")),
              HasSubstr("upper half"));
  EXPECT_EQ(patch_refusal(binary, replaced(listing, "coefficients@rel32@hi+pc", "-1")), "no error");
}

TEST(Refusals, DebugInformationThatIsNotUnderstood) {
  Buffer image = amd_fixture("dwarf5.co");
  rename(image, ".debug_line_str", ".debug_unknown");
  const Binary binary = Binary::from_bytes(image);
  EXPECT_THAT(patch_refusal(binary, with_lines(listing_of(binary, "scale"), nops(1))),
              HasSubstr(".debug_unknown: it may hold addresses"));
}

TEST(Refusals, APrologueThatOutgrowsTheSecondEntry) {
  const Binary binary = load_amd("preload.co");
  EXPECT_THAT(patch_refusal(binary, replaced(listing_of(binary, "scale"), ".end_prologue",
                                             nops(64) + ".end_prologue")),
              HasSubstr("entered 256 bytes in"));
}

TEST(Refusals, NoneForPreloadingOnGfx1250) {
  const Binary binary = Binary::from_bytes(with_descriptor(
      amd_fixture("gfx1250.co"), [](Buffer& bytes) { amdgpu::kPreloadLength.set(bytes, 1); }));
  const Binary grown = patched(binary, with_lines(listing_of(binary, "scale"), nops(64)));
  EXPECT_THAT(listing_of(grown, "scale"), AllOf(HasSubstr(nops(64)), Not(HasSubstr(".p2align"))));
}

TEST(Operands, LlvmsSpellingsAreTaken) {
  const Binary binary = load_amd("gfx803.co");
  const std::string listing = replaced(
      replaced(listing_of(binary, "twice"), "@lo+pc", "@lo+4 ; a remark"), "@hi+pc", "@hi+12");
  EXPECT_EQ(patch_with(binary, listing).bytes(), amd_fixture("gfx803.co"));
  const Binary odd = load_amd("odd.co");
  std::string first =
      replaced(listing_of(odd, "first"), ".L1@rel32@lo+pc", "(.L1-.Lpc)&4294967295");
  first = replaced(replaced(first, ".L1@rel32@hi+pc", "(.L1-.Lpc)>>32"), "    s_add_u32",
                   ".Lpc: s_add_u32");
  EXPECT_EQ(patch_with(odd, first).bytes(), amd_fixture("odd.co"));
}

TEST(Operands, AnUnknownSymbolIsAnError) {
  const Binary binary = load_amd("gfx803.co");
  EXPECT_THAT(
      patch_refusal(binary, replaced(listing_of(binary, "twice"), "coefficients@", "coefficient@")),
      HasSubstr("did you mean `coefficients`"));
  EXPECT_THAT(error_of([&] { assemble(listing_of(binary, "calls")); }),
              HasSubstr("does not define `counter`"));
}

// So many registers fit only small workgroups.
std::string for_one_wave(const Binary& binary) {
  return replaced(listing_of(binary, "scale"), "workgroup_size: 1024", "workgroup_size: 64");
}

TEST(Registers, RiseInTheDescriptorAndTheMetadata) {
  const Binary binary = load_amd("gfx803.co");
  const Patched result = patch_with(
      binary, with_lines(for_one_wave(binary), "s_mov_b32 s90, 0\nv_mov_b32 v200, s90\n"));
  EXPECT_THAT(result.notes(),
              testing::Contains(AllOf(HasSubstr("VGPRs from "), HasSubstr(" to 93"))));
  EXPECT_THAT(listing_of(Binary::from_bytes(result.bytes()), "scale"),
              AllOf(HasSubstr("next_free_vgpr 201\n"), HasSubstr(".vgpr_count: 201\n"),
                    HasSubstr("next_free_sgpr 91\n"), HasSubstr(".sgpr_count: 93\n")));
}

TEST(Registers, AccumulatorsMoveUpBehindTheOthers) {
  const Binary binary = load_amd("gfx90a.co");
  const Binary first =
      patched(binary, with_lines(listing_of(binary, "scale"), "v_accvgpr_write_b32 a9, v0\n"));
  const Binary second =
      patched(first, with_lines(listing_of(first, "scale"), "v_mov_b32 v41, 0\n"));
  EXPECT_THAT(listing_of(second, "scale"),
              AllOf(HasSubstr("accum_offset 44\n"), HasSubstr("next_free_vgpr 54\n"),
                    HasSubstr(".agpr_count: 10\n")));
}

TEST(Registers, ThoseBeyond256AreCounted) {
  const Binary binary = load_amd("gfx1250.co");
  const Binary result = patched(
      binary,
      with_lines(for_one_wave(binary),
                 "v_mov_b64 v[4:5], 0\ns_set_vgpr_msb 0x40\nv_mov_b64 v[6:7], 0\n"
                 "s_set_vgpr_msb 0x84\nv_add_f64 v[2:3], v[4:5], -v[6:7]\ns_set_vgpr_msb 0\n"));
  EXPECT_EQ(kernel_named(result.open(0), "scale").registers, 516U);
  EXPECT_THAT(text_of(result, {}, {Style::kLlvm}),
              HasSubstr(" v[2:3] /*v[514:515]*/, v[4:5], -v[6:7] /*v[262:263]*/"));
}

TEST(Registers, CallersRiseWithAFunction) {
  const Binary binary = load_amd("gfx1100.co");
  const Module module =
      patched(binary, with_lines(listing_of(binary, "twice"), "v_mov_b32 v150, 0\n")).open(0);
  EXPECT_EQ(kernel_named(module, "_Z5callsPfi").registers, 151U);
  EXPECT_LT(kernel_named(module, "scale").registers, 20U);
}

TEST(Registers, MetadataFollowsAnEditedDescriptor) {
  const Binary binary = load_amd("gfx1100.co");
  const std::string listing = replaced(listing_of(binary, "scale"), "group_segment_fixed_size 0",
                                       "group_segment_fixed_size 4096");
  EXPECT_THAT(listing_of(patched(binary, listing), "scale"),
              HasSubstr(".group_segment_fixed_size: 4096\n"));
}

TEST(NewKernels, GetNoAccumulatorsThatTheyDoNotName) {
  const Assembly assembly = assemble(R"(
.target gfx90a
.kernel k
    v_mov_b32 v50, 0
.amdhsa_kernel k
    .amdhsa_next_free_vgpr max(.amdgcn.next_free_vgpr, 8)
    .amdhsa_next_free_sgpr 2 * (3 + 1)
    .amdhsa_accum_offset 4
.end_amdhsa_kernel
)");
  EXPECT_THAT(listing_of(Binary::from_bytes(assembly.bytes), "k"),
              AllOf(HasSubstr("next_free_vgpr 51\n"), HasSubstr(".sgpr_count: 14\n"),
                    HasSubstr("accum_offset 52\n")));
}

TEST(NewKernels, NoCommentSetsTheWaveSize) {
  const Assembly assembly = assemble(R"(
.target gfx1030
.kernel k
    ; .amdhsa_wavefront_size32 1
    # .amdhsa_wavefront_size32 1
    v_cmp_eq_u32_e32 vcc, v0, v1
.amdhsa_kernel k
    .AMDHSA_WAVEFRONT_SIZE32 1 - 1
    .amdhsa_next_free_vgpr 2
    .amdhsa_next_free_sgpr 0
.end_amdhsa_kernel
)");
  EXPECT_EQ(kernel_named(Binary::from_bytes(assembly.bytes).open(0), "k").wave_size, 64U);
}

TEST(NewKernels, NeedOnlyCodeAndABlock) {
  const Assembly assembly = assemble(R"(
.target gfx1100
.kernel add_one
    s_waitcnt 0
    v_add_f32 v20, 1.0, v20
    s_setpc_b64 s[30:31]
.kernel k
    s_load_b64 s[2:3], s[0:1], 0x8
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, add_one@rel32@lo+pc
    s_addc_u32 s5, s5, add_one@rel32@hi+pc
    s_swappc_b64 s[30:31], s[4:5]
    s_endpgm
.amdhsa_kernel k
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
.end_amdhsa_kernel
.amdgpu_metadata
.args: [{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}]
.end_amdgpu_metadata
)");
  const Binary binary = Binary::from_bytes(assembly.bytes);
  EXPECT_THAT(pointed_to(assembly.bytes), ElementsAre("k"));
  EXPECT_THAT(listing_of(binary, "k"),
              AllOf(HasSubstr("kernarg_size 8\n"), HasSubstr("next_free_vgpr 21\n"),
                    HasSubstr("next_free_sgpr 32\n"), HasSubstr("add_one@rel32@lo+pc\n"),
                    HasSubstr(".symbol: k.kd\n"), HasSubstr(".wavefront_size: 32\n")));
  EXPECT_EQ(verify(binary).findings, "");
  EXPECT_EQ(assemble(text_of(binary)).bytes, assembly.bytes);
}

}  // namespace
}  // namespace unkern::test
