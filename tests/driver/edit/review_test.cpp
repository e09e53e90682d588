// Edits that assemble, and could not work.

#include "driver/edit/editing.h"
#include "input/names.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr std::string_view kAccepted = "no error";

std::string refusal_allowing_hazards(const Binary& binary, std::string_view text) {
  return error_of([&] {
    patch(binary, std::array{Replacement{"k.sass", text}}, {}, {.allow_hazards = true});
  });
}

Binary built(std::string_view text) { return Binary::from_bytes(assemble(text).bytes); }

Binary nvidia_kernel(std::string_view lines) {
  return built(concat(".target sm_90\n.kernel k\n", lines));
}

TEST(OpenEnds, AreRefusedForBothVendors) {
  const Binary cubin = load_fixture("moving.fatbin");
  const std::string exit = "    [B------:R-:W-:-:S05]       EXIT ;";
  for (const char* id : {"0.1", "0.4"}) {  // into a function, and into the padding
    const std::string text = without(exit, text_of(cubin, {.ids = {id}}));
    EXPECT_THAT(refusal_allowing_hazards(cubin, text), HasSubstr("runs off its end")) << id;
  }
  const Binary object = load_fixture("../amd/gfx90a.co");
  for (const char* id : {"0.1", "0.3"}) {
    const std::string text =
        without("    s_setpc_b64", without("    s_endpgm", text_of(object, {.ids = {id}})));
    EXPECT_THAT(patch_refusal(object, text), HasSubstr("every path needs an exit")) << id;
  }
}

TEST(OpenEnds, ThatTheOldCodeHadMayStay) {
  const Binary binary = nvidia_kernel("MOV R0, RZ\n@P0 EXIT\nCALL.ABS.NOINC R2\n");
  const std::string text = text_of(binary);
  EXPECT_EQ(patch_refusal(binary, with_nops(text)), kAccepted);
  EXPECT_EQ(error_of([&] { assemble(with_nops(text)); }), kAccepted);
  EXPECT_EQ(patch_refusal(binary, replaced(text, "CALL.ABS.NOINC R2", "BPT.TRAP 0x1")), kAccepted);
  const std::string open = replaced(text, "CALL.ABS.NOINC R2", "MOV R1, RZ");
  EXPECT_THAT(patch_refusal(binary, open), HasSubstr("runs off its end"));
  EXPECT_THAT(error_of([&] { assemble(open); }), HasSubstr("runs off its end"));
}

TEST(OpenEnds, WhereACompilerKnewMoreDoNotHideALostExit) {
  const Binary binary = built(
      ".target gfx900\n.kernel k\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr "
      "4\n.amdhsa_next_free_sgpr 4\n"
      ".end_amdhsa_kernel\ns_cbranch_scc0 .L0\ns_endpgm\n.L0:\ns_mov_b32 s0, 0\n");
  const std::string text = replaced(text_of(binary), "    s_cbranch", "s_nop 0\ns_cbranch");
  EXPECT_EQ(patch_refusal(binary, text), kAccepted);
  EXPECT_EQ(error_of([&] { assemble(text); }), kAccepted);
  EXPECT_THAT(error_of([&] { assemble(without(".unreachable", text)); }), HasSubstr("runs off"));
  EXPECT_THAT(patch_refusal(binary, without("    s_endpgm", text)), HasSubstr("runs off"));
}

TEST(OpenEnds, ADebuggersTrapComesBack) {
  const Binary binary = nvidia_kernel("EXIT\n");
  EXPECT_THAT(patch_refusal(binary, replaced(text_of(binary), "EXIT ;", "BPT.INT 0x1")),
              HasSubstr("runs off"));
}

TEST(OpenEnds, AnEndlessLoopIsNone) {
  const std::string text = text_of(nvidia_kernel("@P0 BRA .a\nEXIT\n.a: BRA .a\n.b: BRA .b\n"));
  EXPECT_EQ(error_of([&] { assemble(with_nops(text)); }), kAccepted);
}

TEST(Returns, ALineThatACallReturnsPastIsRefused) {
  for (const char* file : {"moving.fatbin", "rdc.o", "../older/sm_50.cubin"}) {
    const Binary binary = load_fixture(file);
    const auto behind_calls = [&](std::string_view more) {
      return map_lines(text_of(binary), [&](const std::string& line) {
        const bool calls =
            line.find(" CALL.") != std::string::npos || line.find(" BRX ") != std::string::npos;
        return calls ? concat(line, more) : line;
      });
    };
    EXPECT_THAT(patch_refusal(binary, behind_calls("MOV R0, RZ\n")), HasSubstr("never runs"))
        << file;
    EXPECT_EQ(patch_refusal(binary, behind_calls("NOP\n")), kAccepted) << file;
  }
}

TEST(Returns, ANumberMustLeadBehindItsCall) {
  const Binary binary = load_fixture("moving.fatbin");
  EXPECT_THAT(
      patch_refusal(binary, replaced(text_of(binary, {.ids = {"0.1"}}), "R20, .L0", "R20, 0x4000")),
      HasSubstr("sets a return address that leads behind it"));
}

TEST(Stale, ConstantsOfANewerBuildAreNotUndone) {
  const std::string code = ".param 8\nLDC R0, c[0x2][0x0]\nEXIT\n.constant 2\n.word ";
  const Binary first = nvidia_kernel(code + "1\n");
  const Binary second = nvidia_kernel(code + "2\n");
  const std::string text = text_of(first);
  EXPECT_EQ(patch_refusal(first, replaced(text, ".word 0x1", ".word 0x3")), kAccepted);
  EXPECT_THAT(patch_refusal(second, text), HasSubstr("other constants in bank 2"));
  EXPECT_THAT(patch_refusal(second, text_of(first, {}, {.module = true})),
              HasSubstr("other constants"));
  EXPECT_THAT(patch_refusal(nvidia_kernel(".param 8\n" + code + "1\n"), text),
              HasSubstr("other parameters"));
}

TEST(Stale, AJumpTableThatAnEarlierEditMovedIsNoOtherConstant) {
  const Binary binary = load_fixture("moving.fatbin");
  for (const std::string& text :
       {text_of(binary, {.ids = {"0.5"}}), text_of(binary, {.images = {0}}, {.module = true})}) {
    const Binary once = patched(binary, with_nops(text));
    EXPECT_EQ(patch_refusal(once, with_nops(with_nops(text)), {.images = {0}}), kAccepted);
  }
}

TEST(Stale, OtherParametersOrBanksAreRefused) {
  const Binary binary = load_fixture("moving.fatbin");
  const std::string text = text_of(binary, {.ids = {"0.1"}});
  const std::string edit = replaced(text, "0x150", "0x151");
  const std::string rebuilt = replaced(text, "0x150", "0x152");
  EXPECT_THAT(patch_with(patched(binary, rebuilt), edit).notes(),
              Contains(HasSubstr("not the code that it was printed from")));
  EXPECT_THAT(patch_refusal(patched(binary, replaced(rebuilt, ".param 4", ".param 8")), edit),
              HasSubstr("has other parameters"));

  const std::string module =
      replaced(text_of(binary, {.images = {0}}, {.module = true}), "0x150", "0x152");
  const std::size_t slot = module.find("    .reloc 0x8, R_CUDA_64");
  const Binary moved = patched(binary, std::string(module).replace(slot, 14, "    .reloc 0x0"));
  EXPECT_THAT(patch_refusal(moved, edit), HasSubstr("has another bank 4"));
}

TEST(Stale, ABankWithNoDigestMustBeReadAtTheSamePlaces) {
  const Binary binary = load_fixture("moving.fatbin");
  const std::string text =
      without(".extern", text_of(binary, {.ids = {"0.1"}})) + ".version 1\n.target sm_75\n.end\n";
  const std::string edit = replaced(replaced(text, "0x150", "0x151"), ".constant 2",
                                    ".extern .nv.constant4\n.constant 2");
  EXPECT_EQ(patch_refusal(patched(binary, replaced(text, "0x150", "0x152")), edit), kAccepted);
  EXPECT_THAT(patch_refusal(patched(binary, replaced(text, "[0x4][0x8]", "[0x4][0x0]")), edit),
              HasSubstr("has another bank 4"));
}

TEST(Ports, ToAnotherLayoutOfParametersAreRefused) {
  const Binary binary = built(".target sm_80\n.kernel k\n.param 8\nLDC R0, c[0x0][0x160]\nEXIT\n");
  const auto refusal = [](const std::string& text, const char* target) {
    return error_of([&] { assemble(replaced(text, "sm_80", target)); });
  };
  const std::string text = text_of(binary);
  const std::string old = replaced(without(".abi", text), ".version 2", ".version 1");
  EXPECT_EQ(refusal(text, "sm_86"), kAccepted);
  EXPECT_THAT(refusal(text, "sm_90"), HasSubstr("on sm_90 they start at 0x210"));
  EXPECT_THAT(refusal(replaced(old, "EXIT ;", "NOP\nEXIT"), "sm_90"), HasSubstr("start at 0x210"));
  EXPECT_EQ(refusal(replaced(replaced(text, "0x160", "0x210"), "0x160", "0x210"), "sm_90"),
            kAccepted);
}

TEST(Copies, ThatAreIdenticalAreAllPatchedUnlessOneIsSelected) {
  for (const Buffer& image : {plain_cubin(), fixture("../amd/gfx90a.co")}) {
    const Binary twins = Binary::from_bytes(archive({{"one", image}, {"other", image}}));
    const std::string nop = is_amd(twins.images()[0].kind) ? "s_nop 0\n    s_" : "NOP\n    [B";
    const std::string text =
        replaced(text_of(twins, {.ids = {"0.1"}}), nop.substr(nop.find('\n') + 1), nop);
    const Binary both = patched(twins, text);
    EXPECT_FALSE(image_of(both, 0) == image);
    EXPECT_TRUE(image_of(both, 1) == image_of(both, 0));
    EXPECT_TRUE(image_of(patched(twins, text, {.images = {0}}), 1) == image);
  }
}

TEST(Copies, AreLookedForInTheStartOfALargePackedImage) {
  const Binary small = load_fixture("large.fatbin");
  const Binary large = patched(small, with_nops(text_of(small)));
  const auto may_hold = [&](std::string_view name) {
    return input::may_hold(large, large.images()[0], std::array{name});
  };
  EXPECT_TRUE(may_hold("large"));
  EXPECT_FALSE(may_hold("absent"));
}

TEST(Copies, WithTheSameCodeAndOtherConstantsAreLeft) {
  const std::string code = "LDC R0, c[0x2][0x0]\nEXIT\n.constant 2\n.word ";
  const Buffer other = image_of(nvidia_kernel(code + "2\n"), 0);
  const Binary binary = Binary::from_bytes(
      archive({{"one", image_of(nvidia_kernel(code + "1\n"), 0)}, {"other", other}}));
  EXPECT_TRUE(image_of(patched(binary, with_nops(text_of(binary, {.images = {0}}))), 1) == other);
}

TEST(Copies, OneThatNeverRunsIsNotPatchedAlone) {
  const Binary program = load_fixture("program");
  const std::size_t spent = program.images()[0].section == "__nv_relfatbin" ? 0 : 1;
  EXPECT_THAT(
      patch_refusal(program, with_nops(text_of(program, {.images = {spent}})), {.images = {spent}}),
      HasSubstr(concat("never runs; edit the linked copy, in image ", 1 - spent)));
  EXPECT_EQ(patch_refusal(program, with_nops(text_of(program))), kAccepted);
}

TEST(Replacements, NeedTheImagesKernelsAndTheirParameters) {
  const Binary binary = nvidia_kernel(".param 8\nEXIT\n.kernel second\nEXIT\n");
  const auto refusal = [&](std::string_view lines) {
    return patch_refusal(binary, as_text(image_of(nvidia_kernel(lines), 0)));
  };
  EXPECT_THAT(refusal(".param 8\nEXIT\n"), HasSubstr("it lacks the kernel second"));
  EXPECT_THAT(refusal(".param 4\nEXIT\n.kernel second\nEXIT\n"), HasSubstr("other parameters"));
  EXPECT_EQ(refusal(".param 8\nEXIT\n.kernel third\nEXIT\n.kernel second\nEXIT\n"), kAccepted);
}

TEST(Replacements, NeedTheImagesVariables) {
  const Binary binary = Binary::from_bytes(image_of(load_fixture("moving.fatbin"), 0));
  Buffer other = image_of(binary, 0);
  rename(other, "weights", "heights");
  EXPECT_THAT(patch_refusal(binary, as_text(other)), HasSubstr("lacks the variable weights"));
}

TEST(Launches, ADeclaredBlockMustStillFit) {
  const Binary cubin = nvidia_kernel("MOV R2, RZ\nEXIT\n.attribute MAX_THREADS 1024, 1, 1\n");
  const std::string text = text_of(cubin);
  EXPECT_EQ(patch_refusal(cubin, replaced(text, "R2,", "R61,")), kAccepted);
  const std::string crowded = replaced(text, "R2,", "R62,");
  EXPECT_THAT(patch_refusal(cubin, crowded), HasSubstr("only 896 threads fit a block"));
  EXPECT_THAT(error_of([&] { assemble(crowded); }), HasSubstr("only 896 threads fit a block"));
  EXPECT_EQ(refusal_allowing_hazards(cubin, crowded), kAccepted);

  const Binary object = load_fixture("../amd/gfx90a.co");
  const std::string wide =
      replaced(text_of(object, {.ids = {"0.3"}}), "    s_endpgm", "v_mov_b32 v200, 0\ns_endpgm");
  EXPECT_THAT(patch_refusal(object, wide), HasSubstr("only 512 threads fit a block"));
  EXPECT_EQ(patch_refusal(object, replaced(wide, "group_size: 1024", "group_size: 512")),
            kAccepted);
}

TEST(Launches, WhatTheCodeUsesMayNotGo) {
  const Binary binary = nvidia_kernel(
      ".shared 64\n.frame 8\n.param 8\n.param 4\n.param 4\nLDC R2, c[0x0][0x218]\n"
      "STS [RZ+0x20], R2\nSTL [R1], R2\nEXIT\n");
  const std::string text = text_of(binary);
  const std::string less = replaced(text, ".shared 64", ".shared 32");
  EXPECT_THAT(patch_refusal(binary, less), HasSubstr("shared memory shrinks from 64 to 32"));
  EXPECT_THAT(patch_refusal(binary, replaced(less, "0x20], R2", "0x20], RZ")),
              HasSubstr("shrinks"));
  EXPECT_THAT(patch_refusal(binary, replaced(less, "0x20]", "0x10]")), HasSubstr("shrinks"));
  EXPECT_EQ(patch_refusal(binary, replaced(less, "STS [0x20], R2", "MOV R3, R2")), kAccepted);
  EXPECT_THAT(patch_refusal(binary, replaced(text, ".frame 8", ".frame 0")),
              HasSubstr("frame shrinks"));
  EXPECT_EQ(patch_refusal(binary, replaced(text, ".param 4\n", "")), kAccepted);
  EXPECT_THAT(patch_refusal(binary, without(".param 4", text)), HasSubstr("offset 8 is gone"));
}

TEST(Launches, MetadataMustMatchItsKernel) {
  const Binary object = load_fixture("../amd/gfx90a.co");
  const std::string text = text_of(object, {.ids = {"0.3"}});
  const std::array<const char*, 3> cases[] = {
      {".group_segment_fixed_size: 0", ".group_segment_fixed_size: 8", "its descriptor says 0"},
      {".wavefront_size: 64", ".wavefront_size: 32", "its descriptor says 64"},
      {".kernarg_segment_size: 16", ".kernarg_segment_size: 12", "ends beyond"},
      {".name: scale", ".name: other", "another .name"},
      {".offset: 12", ".offset: 10", "overlaps the one before it"},
      {"{.offset: 12, ", "{", "lacks its .offset"},
      {"  - {.offset: 12, .size: 4, .value_kind: by_value}\n", "", "offset 12 is gone"}};
  for (const auto& [from, to, problem] : cases)
    EXPECT_THAT(patch_refusal(object, replaced(text, from, to)), HasSubstr(problem));
  const Binary raised = patched(object, replaced(text, ".vgpr_count: 20", ".vgpr_count: 2"));
  EXPECT_EQ(raised.open(0).kernels()[2].registers, 20U);
}

TEST(Distances, ANumberMustLeadToAnInstruction) {
  const Binary object = load_fixture("../amd/gfx90a.co");
  const std::string text = text_of(object, {.ids = {"0.3"}});
  for (const char* branch :
       {"s_branch 3000", "s_cbranch_scc0 -100", "s_branch 1", "s_call_b64 s[30:31], 900"}) {
    EXPECT_THAT(patch_refusal(object, replaced(text, "    s_load", concat(branch, "\ns_load"))),
                HasSubstr("no instruction of this function starts where"))
        << branch;
  }
  EXPECT_EQ(patch_refusal(object, replaced(text, "    s_load", "s_branch 0\ns_load")), kAccepted);
}

TEST(Distances, ThoseOfACompilerMustKeepTheirPlaces) {
  const Binary object = load_fixture("../amd/gfx90a.co");
  const std::string text =
      replaced(replaced(text_of(object, {.ids = {"0.3"}}), "@lo+pc", "@lo+4"), "@hi+pc", "@hi+12");
  EXPECT_TRUE(patch_with(object, text).bytes() == fixture("../amd/gfx90a.co"));
  for (const std::string before : {"s_add_u32 s0, s0, _Z", "s_addc_u32 s1, s1, _Z"}) {
    EXPECT_THAT(patch_refusal(object, replaced(text, before, "s_nop 0\n" + before)),
                HasSubstr("write `+pc`"));
    EXPECT_THAT(patch_refusal(object, replaced(text, before, "s_cbranch_execz .L3\n" + before)),
                HasSubstr("write `+pc`"));
  }

  const std::string far =
      ".target gfx90a\n.kernel k\ns_getpc_b64 s[0:1]\n.Lpc:\ns_add_u32 s0, s0, "
      "(.Lto-.Lpc)&0xffffffff\n"
      "s_addc_u32 s1, s1, (.Lto-.Lpc)>>32\ns_setpc_b64 s[0:1]\n.Lto:\ns_endpgm\n";
  EXPECT_EQ(error_of([&] { assemble_raw(far, {}); }), kAccepted);
  EXPECT_THAT(error_of([&] { assemble_raw(replaced(far, ".Lpc:", "s_nop 0\n.Lpc:"), {}); }),
              HasSubstr("must stand right behind the s_getpc_b64"));
}

TEST(BareCode, HasNoRelocations) {
  EXPECT_THAT(error_of([&] { assemble_raw(text_of(load_fixture("rdc.o")), {}); }),
              HasSubstr("bare code has no relocations"));
}

}  // namespace
}  // namespace unkern::test
