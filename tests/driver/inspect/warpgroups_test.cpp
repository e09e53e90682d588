// Products that go on after they are issued, register budgets, and what they leave free.

#include <unkern/editable.h>

#include "driver/inspect/kernels.h"

namespace unkern::test {
namespace {

using testing::AllOf;
using testing::Contains;

constexpr std::string_view kProduct =
    "MOV R4, RZ\nMOV R5, RZ\nMOV R6, RZ\nMOV R7, RZ\n"
    "WARPGROUP.ARRIVE\n"
    "HGMMA.64x8x16.F32 R24, R4, gdesc[UR4], RZ, !UPT, gsb0\n"
    "UMOV UR20, 0x1\n"
    "WARPGROUP.DEPBAR.LE gsb0, 0x0\n"
    "STS [RZ], R24\n"
    "EXIT\n";

constexpr std::string_view kBudgets =
    ".registers 168\n"
    "S2R R0, SR_TID.X\n"
    "ISETP.GE.U32.AND P0, PT, R0, 0x80, PT\n"
    "@P0 BRA .more\n"
    "USETMAXREG.DEALLOC.CTAPOOL 0x18\n"
    "STS [RZ], R0\n"
    "EXIT\n"
    ".more:\n"
    "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xf0\n"
    "MOV R200, R0\n"
    "STS [0x4], R200\n"
    "EXIT\n";

Binary hopper_kernel(std::string_view lines) { return kernel_of("sm_90a", lines); }

std::vector<std::string> kinds_in(std::string_view lines) {
  std::vector<std::string> kinds;
  for (const Finding& finding : check(hopper_kernel(lines)).findings) kinds.push_back(finding.kind);
  return kinds;
}

std::string with(std::string_view lines, std::string_view from, std::string_view to) {
  return replaced(std::string(lines), from, to);
}

std::vector<std::string> free_before(std::string_view lines, std::string_view start) {
  for (const EditableInstruction& one :
       EditableBinary(hopper_kernel(lines)).kernel({}).instructions()) {
    if (one.text().starts_with(start)) return one.free_registers();
  }
  throw Error("no such line");
}

TEST(Products, HoldTheirRegistersUntilTheyAreAwaited) {
  EXPECT_THAT(kinds_in(kProduct), IsEmpty());
  const auto is_unawaited = ElementsAre("product-not-awaited");
  EXPECT_THAT(kinds_in(without("WARPGROUP.DEPBAR", kProduct)), is_unawaited);
  EXPECT_THAT(kinds_in(with(kProduct, "gsb0, 0x0", "gsb0, 0x1")), is_unawaited);
  EXPECT_THAT(kinds_in(with(kProduct, "!UPT, gsb0", "!UPT")), is_unawaited);
  EXPECT_THAT(kinds_in(with(kProduct, "UMOV UR20, 0x1", "MOV R7, RZ")), is_unawaited);
  EXPECT_THAT(kinds_in(with(kProduct, "UMOV UR20, 0x1", "MOV R8, R7")), IsEmpty());
}

TEST(Products, NeedAnArrivalAfterTheirRegistersAreTouched) {
  EXPECT_THAT(kinds_in(without("WARPGROUP.ARRIVE", kProduct)), Contains("missing-arrive"));
  EXPECT_THAT(kinds_in(with(kProduct, "HGMMA", "MOV R5, RZ\nHGMMA")), Contains("missing-arrive"));
}

TEST(Products, LeaveTheirSourcesFreeOnlyOnceTheyAreAwaited) {
  EXPECT_THAT(free_before(kProduct, "UMOV"), Not(Contains("R7")));
  EXPECT_THAT(free_before(kProduct, "UMOV"), Contains("R8"));
  EXPECT_THAT(free_before(kProduct, "STS"), Contains("R7"));
}

TEST(Budgets, BoundWhatIsFreeAndWhatMayBeUsed) {
  EXPECT_THAT(kinds_in(kBudgets), IsEmpty());
  EXPECT_THAT(free_before(kBudgets, "STS [RZ], "), AllOf(Contains("R21"), Not(Contains("R22"))));
  const auto is_over = ElementsAre("register-budget");
  EXPECT_THAT(kinds_in(with(kBudgets, "STS [RZ], R0", "MOV R22, R0")), is_over);
  EXPECT_THAT(kinds_in(with(kBudgets, "STS [0x4], R200", "MOV R238, R0")), is_over);
  EXPECT_THAT(kinds_in(with(kBudgets, "@P0 BRA", "MOV R166, R0\n@P0 BRA")), is_over);
  EXPECT_THAT(kinds_in(with(kBudgets, "0xf0", "0xf1")), is_over);
}

TEST(Budgets, MayNotOverdrawThePool) {
  const Binary binary = hopper_kernel(kBudgets);
  const std::string text = text_of(binary);
  EXPECT_THAT(patch_refusal(binary, replaced(text, "0xf0", "0xf8")), HasSubstr("wait for ever"));
  EXPECT_THAT(patch_refusal(binary, replaced(text, "0x18", "0x20")), HasSubstr("wait for ever"));
  EXPECT_EQ(patch_refusal(binary, replaced(replaced(text, "0xf0", "0xe8"), "0x18", "0x28")),
            "no error");
}

TEST(Budgets, AreFollowedWhenAChangeIsAddedOrDeleted) {
  const Binary binary = hopper_kernel(kBudgets);
  const std::string text = text_of(binary);
  const auto before = [&](std::string_view part, std::string_view added) {
    return map_lines(text, [&](const std::string& line) {
      return line.find(part) != std::string::npos ? concat(added, "\n", line) : line;
    });
  };
  const auto waits = HasSubstr("wait for ever");
  EXPECT_THAT(patch_refusal(binary, replaced(text, "USETMAXREG.DEALLOC.CTAPOOL 0x18", "NOP")),
              waits);
  const std::string twice = before("STS [RZ], ", "USETMAXREG.DEALLOC.CTAPOOL 0x18");
  EXPECT_EQ(patch_refusal(binary, twice), "no error");
  EXPECT_THAT(patch_refusal(binary, replaced(twice, "0xf0", "0xf8")), waits);
  EXPECT_THAT(patch_refusal(binary, before("MOV R200", "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xf8")),
              waits);
  EXPECT_EQ(patch_refusal(binary, before("EXIT ;", "USETMAXREG.DEALLOC.CTAPOOL 0x18")), "no error");
}

TEST(Budgets, DependOnTheCountAtLaunch) {
  const Binary binary = hopper_kernel(kBudgets);
  EXPECT_THAT(patch_refusal(binary, replaced(text_of(binary), ".registers 168", ".registers 128")),
              HasSubstr("wait for ever"));
}

TEST(Stores, LeaveTheirSourcesFreeForALineThatGetsItsWait) {
  constexpr std::string_view kStore = "MOV R4, RZ\nSTS [RZ], R4\nUMOV UR4, 0x1\nEXIT\n";
  EXPECT_THAT(free_before(kStore, "UMOV"), Contains("R4"));
  const Binary binary = hopper_kernel(kStore);
  const auto with_line = [&](std::string_view line) {
    return replaced(text_of(binary), "[RZ], R4 ;\n", concat("[RZ], R4 ;\n", line));
  };
  EXPECT_THAT(check(patched(binary, with_line("MOV R4, 0x1\n"))).findings, IsEmpty());
  EXPECT_THAT(patch_refusal(binary, with_line("[B------:R-:W-:-:S05] MOV R4, 0x1 ;\n")),
              HasSubstr("hazard: R4"));
}

TEST(UniformRegisters, AreNotFreeWhileTheOtherSideOfABranchNeedsThem) {
  constexpr std::string_view kSides =
      "S2R R0, SR_TID.X\nISETP.NE.AND P0, PT, R0, RZ, PT\nUMOV UR8, 0x1\nBSSY B0, .joined\n"
      "@P0 BRA .other\nSTS [RZ], R0\nBRA .join\n"
      ".other:\nMOV R2, UR8\nSTS [0x4], R2\n"
      ".join:\nBSYNC B0\n.joined:\nSTS [0x8], R0\nEXIT\n";
  EXPECT_THAT(free_before(kSides, "STS [RZ], "), AllOf(Contains("UR9"), Not(Contains("UR8"))));
  EXPECT_THAT(free_before(kSides, "STS [0x8]"), Contains("UR8"));

  const Binary binary = hopper_kernel(kSides);
  const auto before_store = [&](std::string_view added) {
    return map_lines(text_of(binary), [&](const std::string& line) {
      return line.find("STS [RZ], ") != std::string::npos ? concat(added, line) : line;
    });
  };
  EXPECT_THAT(patch_refusal(binary, before_store("UMOV UR8, 0x0\n")), HasSubstr("whole warp"));
  EXPECT_EQ(patch_refusal(binary, before_store("UMOV UR9, 0x0\n")), "no error");
}

}  // namespace
}  // namespace unkern::test
