// Code addresses that are plain numbers: function pointers, and distances from the program counter.

#include "driver/edit/editing.h"
#include "object/elf/model.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kTimed = "    [B------:R-:W-:-:S05] ";

/// A cubin with one kernel. Each of the lines that is no label or directive gets a prefix.
Binary kernel_of(std::string_view arch, std::string_view lines) {
  const std::string text = map_lines(lines, [](const std::string& line) {
    return line.starts_with('.') || line.starts_with('$') ? line : concat(kTimed, line);
  });
  return Binary::from_bytes(assemble(concat(".target ", arch, "\n.kernel k\n", text)).bytes);
}

std::string with_line_behind(std::string text, std::string_view part, std::string_view line) {
  return text.insert(text.find('\n', text.find(part)) + 1, line);
}

std::vector<Binary> cubins_with_pointers() {
  const Binary fatbin = load_fixture("pointers.fatbin");
  std::vector<Binary> cubins = {load_fixture("pointers.sm_50.cubin")};
  for (const Image& image : fatbin.images())
    cubins.push_back(Binary::from_bytes(image_of(fatbin, image.index)));
  return cubins;
}

const elf::Model::Symbol& symbol_named(const elf::Model& model, std::string_view part) {
  return *std::ranges::find_if(model.symbols, [&](const elf::Model::Symbol& symbol) {
    return symbol.name.find(part) != std::string_view::npos;
  });
}

/// The name of the function that a variable points to at that offset.
std::string pointee(const Binary& cubin, std::string_view variable, std::uint64_t offset) {
  const Module module = cubin.open(0);
  const elf::Model model(module.bytes());
  const elf::Model::Symbol& symbol = symbol_named(model, variable);
  const auto pointer = read_at<std::uint64_t>(model.sections[symbol.section()].content.bytes(),
                                              symbol.entry.st_value + offset, "a pointer");
  for (const InnerFunction& function : module.kernels()[0].functions) {
    if (function.offset == pointer) return std::string(function.name);
  }
  return "nothing";
}

TEST(FunctionPointers, FollowTheirFunctions) {
  for (const Binary& original : cubins_with_pointers()) {
    SCOPED_TRACE(original.images()[0].arch);
    const Binary grown = patched(original, with_nops(text_of(original)));
    EXPECT_THAT(pointee(grown, "globals", 8), HasSubstr("in_global"));
    EXPECT_THAT(pointee(grown, "constants", 0), HasSubstr("in_constant"));
    EXPECT_THAT(pointee(grown, "_ZTV4Base", 16), HasSubstr("inherited"));
    EXPECT_THAT(pointee(grown, "_ZTV7Derived", 16), HasSubstr("inherited"));
    EXPECT_THAT(pointee(grown, "_ZTV7Derived", 24), HasSubstr("own"));
    EXPECT_THAT(text_of(grown), AllOf(ContainsRegex("MOV[^;]*, \\$calls\\$_Z7in_codef "),
                                      Not(HasSubstr(".fixed"))));

    const std::string module = text_of(original, {}, {.module = true});
    EXPECT_TRUE(assemble(module).bytes == image_of(original, 0));
    EXPECT_TRUE(assemble(with_nops(module)).bytes == image_of(grown, 0));
  }
}

TEST(FunctionPointers, ReachTheirCallOverABackEdge) {
  // The function is called directly too, so only the flow tells the pointer.
  const Binary original =
      kernel_of("sm_90",
                "MOV R24, $k$f\nMOV R20, .first\nCALL.REL.NOINC $k$f\n.first:\nMOV R26, R24\n"
                ".loop:\nMOV R20, .second\nCALL.REL.NOINC R26 0x0\n.second:\nMOV R26, $k$f\n"
                "MOV R0, $k$f\n@P0 BRA .loop\nEXIT\n$k$f:\nRET.REL.NODEC R20 0x0\n");
  EXPECT_THAT(text_of(original), AllOf(HasSubstr("MOV R24, $k$f"), HasSubstr("MOV R26, $k$f"),
                                       HasSubstr("MOV R0, 0xa0")));
}

TEST(FunctionPointers, FollowInTheTableOfAKernelThatCallsNone) {
  const Binary original = load_fixture("pointers.several.fatbin");
  const Selection stores{.names = {"stores"}};
  EXPECT_THAT(text_of(patched(original, with_nops(text_of(original, stores))), stores),
              ContainsRegex("\\.word 0x1, 0x0, \\$stores\\$"));
}

TEST(FunctionPointers, AreNotLeftBehindByAListingThatLacksThem) {
  const Binary original = cubins_with_pointers()[1];
  const std::string text = without(".pointer", text_of(original));
  EXPECT_TRUE(patch_with(original, text).bytes() == image_of(original, 0));
  EXPECT_THAT(patch_refusal(original, with_nops(text)),
              ContainsRegex("has moved, but the word at .* points to it"));

  const Module module = original.open(0);
  const std::uint64_t offset = symbol_named(elf::Model(module.bytes()), "in_code").entry.st_value;
  const std::string plain =
      replaced(text_of(original), ", $calls$_Z7in_codef", concat(", ", Hex{offset}));
  EXPECT_THAT(patch_refusal(original, with_nops(plain)),
              HasSubstr("has moved, but the number that is moved at"));
}

TEST(FunctionPointers, HoldTheirFunctionFastIfAConstantLooksTheSame) {
  Buffer bytes = image_of(cubins_with_pointers()[1], 0);
  const elf::Model model(bytes);
  const elf::Model::Symbol& constants = symbol_named(model, "constants");
  write_at(bytes,
           model.sections[constants.section()].header.sh_offset + constants.entry.st_value + 8,
           symbol_named(model, "in_global").entry.st_value, "a constant");
  const Binary original = Binary::from_bytes(bytes);
  const std::string text = text_of(original);
  EXPECT_THAT(patch_refusal(original, with_nops(text)), HasSubstr("may point here"));
  EXPECT_THAT(patch_refusal(original, with_nops(without(".fixed", text))),
              HasSubstr("may point to it"));
  EXPECT_EQ(patch_refusal(original, with_line_behind(text, "in_globalf:", kNop)), "no error");

  const Binary told = patched(original, appended(with_nops(without(".fixed", text)),
                                                 ".pointer globals, 8, $calls$_Z9in_globalf\n"
                                                 ".pointer constants, 8, $calls$_Z9in_globalf\n"));
  EXPECT_THAT(pointee(told, "constants", 8), HasSubstr("in_global"));
  EXPECT_THAT(
      patch_refusal(original, appended(text, ".pointer globals, 0, $calls$_Z9in_globalf\n")),
      HasSubstr("has no pointer to a function of the kernel at 0x0"));
}

TEST(FunctionPointers, InAMoveAreToldFromAConstantByWhereTheyFlow) {
  const auto text = [](std::string_view second) {
    return text_of(kernel_of("sm_80", concat("MOV R4, $k$f\nMOV R5, $k$f\nSEL R2, R4, ", second,
                                             ", P0\nMOV R20, .back\nCALL.REL.NOINC R2 0x0\n"
                                             ".back:\nEXIT\n$k$f:\nRET.REL.NODEC R20 0x0\n")));
  };
  EXPECT_THAT(text("R5"), AllOf(HasSubstr("MOV R5, $k$f"), Not(HasSubstr(".fixed"))));
  EXPECT_THAT(text("R6"), AllOf(HasSubstr("MOV R4, $k$f"), HasSubstr("MOV R5, 0x60"),
                                HasSubstr(".fixed 0x60, \"the number that is moved at 0x10")));
}

// As cuDNN and cuBLASLt have it. The raw word is one that nvdisasm does not print for sm_75.
constexpr std::string_view kHandWritten =
    "MOV R0, RZ\nLEPC R12\nCALL.REL.NOINC .outer\nLEPC R12\nCALL.REL.NOINC .outer\nEXIT\n"
    ".outer:\nLEPC R14\nCALL.REL .inner\n@P0 BRA .last\nRET.ABS.NODEC R12 0x20\n"
    ".last:\nMOV R8, R12\nMOV R9, R13\nRET.ABS.NODEC R8 0x20\n"
    ".inner:\n.inst 0x000fe400000000ff000000020304723e\nRET.ABS R14 0x20\n";

TEST(ProgramCounter, IsFollowedIntoTheCallee) {
  const Binary original = kernel_of("sm_75", kHandWritten);
  const std::string text = text_of(original);
  EXPECT_THAT(text, Not(HasSubstr(".fixed")));
  EXPECT_EQ(patch_refusal(original, with_line_behind(text, "MOV R0", kNop)), "no error");
  EXPECT_EQ(patch_refusal(original, with_line_behind(text, "CALL", "MOV R1, RZ\n")), "no error");
}

TEST(ProgramCounter, KeepsItsDistanceFromTheCall) {
  const Binary original = kernel_of("sm_75", kHandWritten);
  const std::string text = text_of(original);
  EXPECT_TRUE(patch_with(original, with_line_behind(text, "LEPC", kNop)).bytes() ==
              patch_with(original, with_line_behind(text, "MOV R0", kNop)).bytes());
  EXPECT_THAT(patch_refusal(original, with_line_behind(text, "LEPC", "MOV R1, RZ\n")),
              HasSubstr("this call would return to 0x30, which is counted from the LEPC at 0x10"));
  EXPECT_THAT(patch_refusal(original, replaced(text, "R8 0x20", "R8 0x30")),
              HasSubstr("this call would return to 0x40"));
}

TEST(ProgramCounter, IsFollowedThroughCopiesAndSums) {
  const auto text = [](std::string_view start, std::string_view behind) {
    return text_of(
        kernel_of("sm_80", concat("NOP\nMOV R3, 0x80\nLEPC R10\nMOV R0, ", start,
                                  "\nMOV R6, R10\nIADD3 R7, P1, P0, -R0, R3, R6\nMOV R20, R7\n"
                                  "CALL.ABS.NOINC R8\n",
                                  behind, "\nEXIT\n")));
  };
  EXPECT_THAT(text("0x20", "NOP"), AllOf(HasSubstr("MOV R3, .L1 "), HasSubstr("MOV R0, LEPC(.L0) "),
                                         Not(HasSubstr(".fixed"))));
  // ptxas counts from before the LEPC only where the call never returns.
  EXPECT_THAT(text("0x10", "BPT.TRAP 0x1"),
              AllOf(HasSubstr("MOV R0, .L0 "), Not(HasSubstr(".fixed"))));
}

TEST(ProgramCounter, HoldsTheCodeFastIfItsUseIsUnknown) {
  const Binary original =
      kernel_of("sm_80", "MOV R0, RZ\nLEPC R2\nMOV R1, RZ\nSTS [R0], R2\nEXIT\n");
  const std::string text = with_line_behind(text_of(original), "MOV R0", kNop);
  EXPECT_THAT(patch_refusal(original, text),
              AllOf(HasSubstr("for a use that is not known"), Not(HasSubstr("delete"))));
  EXPECT_THAT(patch_refusal(original, without(".fixed", text)),
              HasSubstr("the code at 0x10 has changed, but the program counter is read here"));
  EXPECT_EQ(patch_refusal(original, replaced(without(".fixed", text), "LEPC R2", "MOV R2, RZ")),
            "no error");
}

TEST(Marks, ComeWithTheCodeThatNeedsThem) {
  const auto after = [](std::string_view arch, std::string_view line) {
    const Binary original = kernel_of(arch, "MOV R0, RZ\nEXIT\n");
    return text_of(patched(original, with_line_behind(text_of(original), "MOV R0", line)));
  };
  EXPECT_THAT(after("sm_80", "S2R R0, SR_CTAID.Z\n"), HasSubstr(".attribute CTAIDZ_USED\n"));
  EXPECT_THAT(after("sm_89", "S2UR UR4, SR_CTAID.Z\n"), HasSubstr(".attribute CTAIDZ_USED\n"));
  EXPECT_THAT(after("sm_80", "S2R R0, SR_CTAID.Y\n"), Not(HasSubstr("CTAIDZ_USED")));
  EXPECT_THAT(after("sm_90", "S2R R0, SR_CTAID.Z\n"), Not(HasSubstr("CTAIDZ_USED")));
  EXPECT_THAT(after("sm_50", "S2R R0, SR_CTAID.Y\n"),
              HasSubstr("S2RCTAID_INSTR_OFFSETS S2R(.L0)\n"));
  EXPECT_THAT(after("sm_90", "HMMA.SP.16816.F16 R4, RZ, RZ, RZ, R0, 0x0\n"),
              HasSubstr("SPARSE_MMA_MASK half 16\n"));
}

TEST(Marks, PassFromADeviceFunctionToItsCallers) {
  const Binary original = load_fixture("moving.debug.fatbin");
  const Module module = original.open(0);
  const auto function = std::ranges::find(module.kernels(), false, &Kernel::is_entry);
  const std::string text = text_of(original, {.ids = {function->id()}});
  const Binary result = patched(original, replaced(text, "    [B", "S2R R0, SR_CTAID.Z\n[B"));
  const auto entry = std::ranges::find(module.kernels(), true, &Kernel::is_entry);
  EXPECT_THAT(text_of(result, {.ids = {entry->id()}}), HasSubstr("CTAIDZ_USED"));
}

}  // namespace
}  // namespace unkern::test
