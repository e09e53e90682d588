// Kernels that make their own addresses, preload their arguments, or ask for too much.

#include <unkern/editable.h>

#include "target/amdgpu/code_object/fixtures.h"

namespace unkern::test {
namespace {

std::string kernel_text(std::string_view name, std::string_view code,
                        std::string_view settings = "") {
  return concat(".kernel ", name, "\n.amdhsa_kernel ", name, "\n",
                ".amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 40\n", settings,
                ".end_amdhsa_kernel\n", code, "\n");
}

/// The kernel `k`, behind one called `plain`.
Binary built(std::string_view code, std::string_view target = "gfx1030",
             std::string_view settings = "", std::string_view functions = "") {
  const std::string text =
      concat(".target ", target, "\n", functions, kernel_text("plain", "s_endpgm", settings),
             kernel_text("k", code, settings));
  return Binary::from_bytes(assemble(text).bytes);
}

std::string waived_refusal(const Binary& binary, std::string_view text) {
  return error_of([&] {
    patch(binary, std::array{Replacement{"k.sass", text}}, {}, {.allow_hazards = true});
  });
}

std::string with_nop_before(const std::string& listing, std::string_view line) {
  return replaced(listing, concat("    ", line), concat(nops(1), "    ", line));
}

std::vector<std::uint32_t> words_of(const Binary& binary) {
  const Module module = binary.open(0);
  const Bytes code = kernel_named(module, "k").code;
  std::vector<std::uint32_t> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), code.size());
  return words;
}

/// For each block that ends at an offset, where its successors start.
std::map<std::uint64_t, std::vector<std::uint64_t>> edges_of(const Binary& binary) {
  std::map<std::uint64_t, std::vector<std::uint64_t>> edges;
  for (const BasicBlock& block : EditableBinary(binary).kernel({.names = {"k"}}).blocks()) {
    EXPECT_FALSE(block.has_unknown_successors);
    edges[block.end] = {block.successors.begin(), block.successors.end()};
  }
  return edges;
}

constexpr std::string_view kForward = R"(
    s_getpc_b64 s[4:5]
    s_add_i32 s6, lit(0x14), 4
    s_add_u32 s4, s4, s6
    s_addc_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
    v_mov_b32 v1, 7
    s_endpgm)";

TEST(LongBranches, FollowTheirLabelForward) {
  const Binary binary = built(kForward);
  const std::string listing = listing_of(binary, "k");
  EXPECT_THAT(listing, AllOf(HasSubstr("s_add_i32 s6, .L0@rel32@lo+pc, 4\n"),
                             HasSubstr(".L0:\n    s_endpgm"), Not(HasSubstr(".fixed"))));
  EXPECT_EQ(words_of(patched(binary, with_nop_before(listing, "v_mov")))[2], 0x18U);
  EXPECT_EQ(words_of(patched(binary, with_nop_before(listing, "s_add_i32")))[3], 0x18U);
  EXPECT_THAT(edges_of(binary)[24], ElementsAre(28));
}

constexpr std::string_view kBackward = R"(
    s_mov_b32 s9, 0
    s_cbranch_scc1 .Lend
    s_getpc_b64 s[4:5]
    s_add_i32 s6, lit(0xfffffff4), 4
    s_abs_i32 s6, s6
    s_sub_u32 s4, s4, s6
    s_subb_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
.Lend:
    s_endpgm)";

TEST(LongBranches, FollowTheirLabelBackward) {
  const Binary binary = built(kBackward);
  const std::string listing = listing_of(binary, "k");
  EXPECT_EQ(words_of(patched(binary, with_nop_before(listing, "s_getpc")))[5], 0xfffffff0U);
  EXPECT_THAT(edges_of(binary)[36], ElementsAre(4));
  EXPECT_THAT(patch_refusal(binary, replaced(listing, ".L0@", ".L1@")),
              HasSubstr("go the other way"));
  EXPECT_THAT(
      patch_refusal(binary, replaced(replaced(listing, ".L0@", "end@"), ".L1:", "end: .L1:")),
      HasSubstr("upper half"));
}

TEST(LongBranches, MayTestTheirSign) {
  const Binary binary = built(R"(
.Lstart:
    s_cbranch_scc1 .Lend
    s_getpc_b64 s[4:5]
    s_add_i32 s6, .Lend@rel32@lo+pc, 4
    s_cmp_ge_i32 s6, 0
    s_cbranch_scc1 .Lforward
    s_abs_i32 s6, s6
    s_sub_u32 s4, s4, s6
    s_subb_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
.Lforward:
    s_add_u32 s4, s4, s6
    s_addc_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
.Lend:
    s_endpgm)");
  EXPECT_EQ(words_of(binary)[3], 40U);
  EXPECT_THAT(edges_of(binary)[52], ElementsAre(52));
  const std::string listing = listing_of(binary, "k");
  const Binary back = patched(binary, with_lines(replaced(listing, ".L1@", ".Ltop@"), ".Ltop:\n"));
  EXPECT_EQ(words_of(back)[3], static_cast<std::uint32_t>(-12));
  EXPECT_THAT(listing_of(back, "k"), Not(HasSubstr(".fixed")));
  EXPECT_THAT(edges_of(back)[40], ElementsAre(0));
}

TEST(LongBranches, MayBeCopiedSubtractedAndSpreadOut) {
  const Binary binary = built(R"(
    s_cbranch_scc1 .Lend
    s_mov_b32 s6, lit(0x10)
    s_getpc_b64 s[4:5]
    s_mov_b64 vcc, s[4:5]
    v_mov_b32 v1, 7
    s_sub_u32 s8, vcc_lo, s6
    s_mov_b32 s4, 0
    s_subb_u32 s9, vcc_hi, 0
    s_mov_b64 vcc, s[8:9]
    s_setpc_b64 vcc
.Lend:
    s_endpgm)");
  const std::string listing = listing_of(binary, "k");
  ASSERT_THAT(listing, HasSubstr("s_mov_b32 s6, .L0@rel32@lo+pc\n"));
  EXPECT_EQ(words_of(patched(binary, with_nop_before(listing, "s_getpc")))[2], 0x14U);
  EXPECT_THAT(edges_of(binary)[44], ElementsAre(0));
}

TEST(LongBranches, NeedTheirCarry) {
  const Binary binary = built(kForward);
  EXPECT_THAT(patch_refusal(binary, replaced(listing_of(binary, "k"), "    s_addc_u32",
                                             "s_cmp_eq_u32 s0, 0\ns_addc_u32")),
              HasSubstr("`pc` needs an s_getpc_b64"));
}

TEST(Subroutines, AreChosenCalledAndReturnedFrom) {
  const Binary binary = built(R"(
    s_cbranch_scc1 .Lother
    s_getpc_b64 s[12:13]
    s_add_i32 s8, .Lfirst@rel32@lo+pc, 4
    s_add_u32 s12, s12, s8
    s_addc_u32 s13, s13, 0
    s_branch .Lchosen
.Lother:
    s_getpc_b64 s[12:13]
    s_add_u32 s12, s12, .Lsecond@rel32@lo+pc
    s_addc_u32 s13, s13, 0
.Lchosen:
    s_swappc_b64 s[20:21], s[12:13]
    s_call_b64 s[20:21], .Lfirst
    s_endpgm
.Lfirst:
    s_setpc_b64 s[20:21]
.Lsecond:
    s_setpc_b64 s[20:21])");
  auto edges = edges_of(binary);
  EXPECT_THAT(edges[48], ElementsAre(56, 60));
  EXPECT_THAT(edges[52], ElementsAre(56));
  EXPECT_THAT(edges[60], ElementsAre(48, 52));
  EXPECT_THAT(edges[64], ElementsAre(48));
  EXPECT_THAT(listing_of(binary, "k"), Not(HasSubstr(".fixed")));
}

TEST(Subroutines, DoNotBlameOneCallerForAnothersAddress) {
  const Binary binary = built(R"(
    s_cbranch_scc1 .Lother
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, .Lfar@rel32@lo+pc
    s_addc_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
.Lfar:
    s_call_b64 s[20:21], .Lsubroutine
    s_endpgm
.Lother:
    s_mov_b32 s4, 1
    s_call_b64 s[20:21], .Lsubroutine
    v_mov_b32 v1, s4
    s_endpgm
.Lsubroutine:
    s_setpc_b64 s[20:21])");
  EXPECT_THAT(listing_of(binary, "k"), Not(HasSubstr(".fixed")));
}

TEST(Subroutines, MayBeCalledLast) {
  const Binary binary = built(R"(
    s_branch .Lcall
.Lsubroutine:
    s_setpc_b64 s[20:21]
.Lcall:
    s_cbranch_scc1 .Llast
    s_call_b64 s[20:21], .Lsubroutine
.Llast:
    s_call_b64 s[20:21], .Lsubroutine)");
  EXPECT_THAT(EditableBinary(binary).kernel({.names = {"k"}}).blocks().at(1).successors, IsEmpty());
}

TEST(Subroutines, CarryAMissingWaitWithThem) {
  EXPECT_THAT(error_of([] {
                built(R"(
    s_load_dword s8, s[0:1], 0x0
    s_call_b64 s[20:21], .Lsubroutine
    s_endpgm
.Lsubroutine:
    v_mov_b32 v1, s8
    s_setpc_b64 s[20:21])");
              }),
              HasSubstr("hazard"));
}

TEST(Prefetches, FixNothing) {
  const std::string code = R"(
    s_get_pc_i64 s[4:5]
    s_prefetch_inst s[4:5], 0x400, m0, 0
    s_wait_xcnt 0x0
    v_writelane_b32 v1, s4, 11
    s_mov_b32 s4, 0
    s_cbranch_scc1 .Lend
    v_readlane_b32 s6, v1, 11
.Lend:
    s_endpgm)";
  const Binary binary = built(code, "gfx1250");
  EXPECT_EQ(patch_refusal(binary, with_lines(listing_of(binary, "k"), nops(1))), "no error");
  const Binary used = built(replaced(code, ".Lend:", ".Lend: v_mov_b32 v2, s6"), "gfx1250");
  EXPECT_THAT(listing_of(used, "k"), HasSubstr(".fixed 0x0, "));
}

std::string as_earlier_releases_printed(const Binary& binary) {
  std::string listing = without(".L0:", listing_of(binary, "k"));
  listing = replaced(listing, ".L0@rel32@lo+pc", "lit(0x14)");
  return replaced(listing, "    s_getpc", ".fixed 0x0, \"it is not known\"\n    s_getpc");
}

TEST(EarlierListings, GiveTheSameBytes) {
  const Binary binary = built(kForward);
  const std::string listing = as_earlier_releases_printed(binary);
  EXPECT_EQ(patch_with(binary, listing).bytes(), image_of(binary, 0));
  EXPECT_EQ(words_of(Binary::from_bytes(assemble(listing).bytes)), words_of(binary));
  EXPECT_EQ(patch_refusal(binary, replaced(listing, "v1, 7", "v1, 8")), "no error");
}

TEST(EarlierListings, AreRefusedWhereANumberWouldMiss) {
  const Binary binary = built(kForward);
  const std::string listing = as_earlier_releases_printed(binary);
  for (const std::string& text : {listing, without(".fixed", listing)}) {
    const std::string longer = with_nop_before(text, "v_mov");
    EXPECT_THAT(waived_refusal(binary, longer),
                HasSubstr("leads to 0x1c, and what it led to has moved to 0x20"));
    EXPECT_THAT(error_of([&] { assemble(longer); }), HasSubstr("only `patch` can tell"));
    EXPECT_EQ(patch_refusal(binary, replaced(longer, "lit(0x14)", "lit(0x18)")), "no error");
  }
  EXPECT_THAT(patch_refusal(binary, replaced(listing, ".fixed", nops(1) + ".fixed")),
              AllOf(HasSubstr("would move"), Not(HasSubstr("delete"))));
}

constexpr std::string_view kComputed = R"(
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, .Ltable@rel32@lo+pc
    s_addc_u32 s5, s5, 0
    s_add_u32 s4, s4, s0
    s_addc_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
.Ltable:
    v_mov_b32 v1, 7
    s_endpgm)";

TEST(FixedCode, StaysWithOrWithoutItsLine) {
  const Binary binary = built(kComputed);
  const std::string listing = listing_of(binary, "k");
  EXPECT_THAT(listing, HasSubstr(".fixed 0x18, \"the address that this jumps to is computed\""));
  const std::string longer = with_nop_before(listing, "s_endpgm");
  EXPECT_THAT(waived_refusal(binary, longer), HasSubstr("code would move"));
  EXPECT_THAT(patch_refusal(binary, without(".fixed", longer)), HasSubstr("code would move"));
  EXPECT_EQ(waived_refusal(binary, without(".fixed", longer)), "no error");
  EXPECT_EQ(patch_refusal(binary, replaced(listing, "v1, 7", "v1, 8")), "no error");
}

TEST(FixedCode, HasEveryAddressThatCountsOnFromALabel) {
  constexpr std::string_view kMade =
      "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, .La@rel32@lo+pc\ns_addc_u32 s5, s5, 0\n";
  constexpr std::string_view kLoad = "s_load_dword s6, s[4:5], 0xc\n";
  constexpr std::string_view kSpill =
      "v_writelane_b32 v3, s4, 0\nv_writelane_b32 v3, s5, 1\ns_mov_b64 s[4:5], 0\n"
      "v_readlane_b32 s4, v3, 0\nv_readlane_b32 s5, v3, 1\n";
  constexpr std::string_view kJump = "s_setpc_b64 s[4:5]\n";
  const auto listing_with = [](const auto&... lines) {
    return listing_of(built(concat(lines..., ".La:\nv_mov_b32 v1, 7\ns_endpgm")), "k");
  };
  EXPECT_THAT(listing_with("s_call_b64 s[4:5], .Lb\n.Lb:\n", kLoad), HasSubstr(".fixed 0x4, "));
  EXPECT_THAT(listing_with(kMade, kLoad), HasSubstr(".fixed 0x10, "));
  EXPECT_THAT(listing_with(kMade, kLoad, kJump), HasSubstr(".fixed 0x10, "));
  EXPECT_THAT(listing_with(kMade, "v_mov_b32 v2, s4\n"), HasSubstr(".fixed 0x10, "));
  EXPECT_THAT(listing_with(kMade, kSpill, "s_add_u32 s4, s4, 4\ns_addc_u32 s5, s5, 0\n", kJump),
              HasSubstr("jumps to is computed"));
  EXPECT_THAT(listing_with(kMade, kSpill, kJump), Not(HasSubstr(".fixed")));
}

TEST(FixedCode, IsFreedByLettingGoOfTheCounter) {
  const Binary binary = built(R"(
    s_getpc_b64 s[4:5]
    s_add_u32 s6, s4, .La@rel32@lo+pc
    s_addc_u32 s7, s5, 0
    s_add_u32 s8, s4, .Lb@rel32@lo+pc
    s_addc_u32 s9, s5, 0
    s_cselect_b64 s[6:7], s[6:7], s[8:9]
    s_setpc_b64 s[6:7]
.La:
    v_mov_b32 v1, 7
.Lb:
    s_endpgm)");
  const std::string longer = with_nop_before(listing_of(binary, "k"), "v_mov");
  EXPECT_THAT(patch_refusal(binary, longer),
              AllOf(HasSubstr("would move"), Not(HasSubstr("from a label"))));
  EXPECT_EQ(patch_refusal(binary, replaced(without(".fixed", longer), "    s_setpc",
                                           "s_mov_b64 s[4:5], 0\ns_setpc")),
            "no error");
}

TEST(FixedCode, StopsANeighbourOnlyIfWhatItMayReferToWouldMove) {
  const auto refusal = [](const Binary& binary, std::size_t count) {
    return patch_refusal(binary, with_lines(listing_of(binary, "plain"), nops(count)));
  };
  EXPECT_EQ(refusal(built(kComputed), 3000), "no error");
  const std::string function = ".kernel f\ns_waitcnt 0\ns_setpc_b64 s[30:31]\n";
  const Binary with_function = built(kComputed, "gfx1030", "", function);
  EXPECT_EQ(refusal(with_function, 1), "no error");
  EXPECT_THAT(refusal(with_function, 100), HasSubstr("may lead to f+0x0"));
  const Binary short_jump = built(
      "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, 12\ns_addc_u32 s5, s5, 0\n"
      "s_setpc_b64 s[4:5]\ns_endpgm",
      "gfx1030", "", function);
  EXPECT_THAT(listing_of(short_jump, "k"), HasSubstr(".fixed 0x0, "));
  EXPECT_EQ(refusal(short_jump, 100), "no error");
}

constexpr std::uint32_t kMoveToV9 = 0x7e120287;  // v_mov_b32 v9, 7

std::uint32_t word_at_second_entry(Buffer image) {
  const Module module = Binary::from_bytes(std::move(image)).open(0);
  return read_at<std::uint32_t>(kernel_named(module, "scale").code, 256, "code");
}

TEST(Preloading, ANewFirstLineIsRunByAllFirmware) {
  const Binary binary = load_amd("preload.co");
  const std::string listing = listing_of(binary, "scale");
  EXPECT_THAT(listing, HasSubstr("        s_branch .entry\n.end_prologue\n"));
  const Patched result =
      patch_with(binary, replaced(listing, ".prologue", "v_mov_b32 v9, 7\n.prologue"));
  EXPECT_EQ(word_at_second_entry(result.bytes()), kMoveToV9);
  EXPECT_THAT(listing_of(Binary::from_bytes(result.bytes()), "scale"),
              HasSubstr("s_branch .entry\n.end_prologue\n    v_mov_b32_e32 v9, 7\n"));

  const EditableBinary editable(binary);
  const EditableKernel kernel = editable.kernel({.names = {"scale"}});
  kernel.insert(0, "v_mov_b32 v9, 7");
  EXPECT_EQ(kernel.at(0).offset(), 256U);
  EXPECT_EQ(word_at_second_entry(editable.assemble().bytes), kMoveToV9);
  EXPECT_THAT(error_of([&] {
                kernel.rename({{"s5", "s50"}});
              }),
              HasSubstr("s5 holds a value on entry"));
}

TEST(Preloading, BothEntriesAreReached) {
  const Binary binary = load_amd("preload.co");
  const Binary trapping =
      patched(binary, replaced(listing_of(binary, "scale"), "s_branch .entry", "s_endpgm"));
  const auto blocks = EditableBinary(trapping).kernel({.names = {"scale"}}).blocks();
  const auto entry = std::ranges::find(blocks, 256, &BasicBlock::start);
  ASSERT_NE(entry, blocks.end());
  EXPECT_TRUE(entry->is_reached);
  EXPECT_THAT(entry->live_in, testing::Contains("s5"));
}

TEST(Preloading, EarlierListingsAreCheckedToo) {
  const Binary binary = load_amd("preload.co");
  const std::string listing = without(
      ".prologue", replaced(listing_of(binary, "scale"), ".end_prologue", ".p2align 8\n.entry:"));
  EXPECT_EQ(patch_with(binary, listing).bytes(), amd_fixture("preload.co"));
  EXPECT_THAT(patch_refusal(binary, replaced(listing, "s_waitcnt", "v_mov_b32 v9, 7\ns_waitcnt")),
              HasSubstr("never runs this line"));
  EXPECT_THAT(patch_refusal(binary, without(".p2align", listing)),
              HasSubstr("its first line is not there"));
}

std::string with_setting(const Binary& binary, std::string_view key, std::uint64_t value) {
  return replaced(listing_of(binary, "k"), concat(key, " 0"), concat(key, " ", value));
}

TEST(Limits, LdsIsNoMoreThanAWorkgroupGets) {
  for (const auto& [target, kib] :
       {std::pair("gfx600", 32), {"gfx900", 64}, {"gfx1030", 64}, {"gfx1250", 320}}) {
    const Binary binary = built("s_endpgm", target);
    const auto with = [&](unsigned bytes) {
      return with_setting(binary, "group_segment_fixed_size", bytes);
    };
    EXPECT_EQ(patch_refusal(binary, with(kib << 10)), "no error");
    EXPECT_THAT(patch_refusal(binary, with((kib << 10) + 1)), HasSubstr("bytes of LDS"));
    EXPECT_EQ(waived_refusal(binary, with((kib << 10) + 1)), "no error");
  }
}

TEST(Limits, ScratchIsEnabledWhereThatTakesNoRegister) {
  const Binary binary = built("s_endpgm", "gfx1100");
  const Binary framed = patched(binary, with_setting(binary, "private_segment_fixed_size", 16));
  const std::string listing = listing_of(framed, "k");
  EXPECT_THAT(listing, HasSubstr(".amdhsa_enable_private_segment 1\n"));
  EXPECT_THAT(patch_refusal(framed, without("    .amdhsa_enable_private", listing)),
              HasSubstr("is not enabled"));
  const Binary older = built("s_endpgm", "gfx900");
  EXPECT_THAT(patch_refusal(older, with_setting(older, "private_segment_fixed_size", 16)),
              HasSubstr("not the SGPRs that say where"));
}

TEST(Limits, OneComputeUnitHasHalfTheRegisters) {
  const auto refusal = [](std::string_view mode) {
    const Binary binary =
        built("s_endpgm", "gfx1030", concat(".amdhsa_workgroup_processor_mode ", mode, "\n"));
    return patch_refusal(binary, with_lines(listing_of(binary, "k"), "v_mov_b32 v64, 0\n"));
  };
  EXPECT_EQ(refusal("1"), "no error");
  EXPECT_THAT(refusal("0"), HasSubstr("in CU mode"));
}

TEST(Limits, GenericCodeMustFitItsSmallestProcessor) {
  const auto refusal = [](std::string_view target) {
    const Binary binary = built("s_endpgm", target);
    return patch_refusal(binary, with_lines(listing_of(binary, "k"), "v_mov_b32 v128, 0\n"));
  };
  EXPECT_EQ(refusal("gfx1100"), "no error");
  EXPECT_THAT(refusal("gfx11-generic"), HasSubstr("threads fit a block"));
}

TEST(Callees, AreCoveredByTheirCallersCounts) {
  const auto call = [](std::string_view name) {
    return concat("s_getpc_b64 s[2:3]\ns_add_u32 s2, s2, ", name,
                  "@rel32@lo+pc\ns_addc_u32 s3, s3, ", name, "@rel32@hi+pc\n");
  };
  const Binary binary =
      built("s_endpgm", "gfx1100", "",
            concat(".kernel huge\ns_waitcnt 0\nv_mov_b32 v120, 0\ns_setpc_b64 s[30:31]\n",
                   ".kernel big\ns_waitcnt 0\nv_mov_b32 v100, 0\ns_setpc_b64 s[30:31]\n",
                   ".kernel between\n", call("big"), "s_setpc_b64 s[2:3]\n"));
  const auto registers_with = [&](const std::string& lines) {
    const std::string text =
        with_lines(listing_of(binary, "k"), lines + "s_swappc_b64 s[30:31], s[2:3]\n");
    return kernel_named(patched(binary, text).open(0), "k").registers;
  };
  EXPECT_EQ(registers_with(call("between")), 101U);
  EXPECT_EQ(registers_with("s_mov_b64 s[2:3], 0\n"), 121U);
}

TEST(Callees, SpillOnlyIfTheirCallersHaveAFrame) {
  const auto refusal = [](std::string_view settings) {
    const Binary binary = built(
        "s_getpc_b64 s[2:3]\ns_add_u32 s2, s2, f@rel32@lo+pc\ns_addc_u32 s3, s3, f@rel32@hi+pc\n"
        "s_swappc_b64 s[30:31], s[2:3]\ns_endpgm",
        "gfx1100", settings, ".kernel f\ns_waitcnt 0\ns_setpc_b64 s[30:31]\n");
    return patch_refusal(binary, replaced(listing_of(binary, "f"), "    s_setpc",
                                          "scratch_store_b32 off, v0, s32\ns_setpc"));
  };
  EXPECT_THAT(refusal(""), HasSubstr("k, which may call it, has no frame"));
  EXPECT_EQ(refusal(".amdhsa_private_segment_fixed_size 4\n.amdhsa_enable_private_segment 1\n"),
            "no error");
}

bool holds(const Buffer& image, std::initializer_list<std::uint8_t> bytes) {
  return !std::ranges::search(image, bytes).empty();
}

Buffer shader_with(std::string_view name, std::string_view lines) {
  const Binary binary = load_amd(name);
  return patch_with(binary, with_lines(text_of(binary), lines)).bytes();
}

// The lowest six bits of RSRC1 count VGPRs, in eights for waves of 32 and in fours for those of 64.
TEST(Shaders, PalsCountsRise) {
  const Buffer image = shader_with("pal.o", "v_mov_b32 v100, 0\n");
  EXPECT_TRUE(holds(image, {'v', 'g', 'p', 'r', '_', 'c', 'o', 'u', 'n', 't', 101}));
  EXPECT_TRUE(holds(image, {0xcd, 0x2e, 0x12, 0xce, 0xe0, 0x2f, 0x00, 12}));
}

TEST(Shaders, MesasCountsRise) {
  const auto has_blocks = [](std::string_view lines, std::uint8_t blocks) {
    return holds(shader_with("mesa.o", lines), {0x48, 0xb8, 0, 0, blocks, 0x00, 0x2f, 0xe0});
  };
  EXPECT_TRUE(has_blocks(".wave 32\nv_mov_b32 v100, 0\n", 12));
  EXPECT_TRUE(has_blocks("v_mov_b32 v100, 0\n", 25));
  EXPECT_THAT(error_of([] { shader_with("mesa.o", "v_mov_b32 v200, 0\n"); }),
              HasSubstr("`.wave 32`"));
}

}  // namespace
}  // namespace unkern::test
