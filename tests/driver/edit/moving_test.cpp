// Code may move. `make conformance` has the vendor's tools judge the same edits.

#include "driver/edit/editing.h"
#include "object/elf/model.h"
#include "support/text.h"

namespace unkern::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kMoving[] = {"moving.fatbin", "moving.debug.fatbin", "moving.linked.fatbin",
                                   "rdc.o", "cuda12.sm_86.cubin"};

/// What must come back when an edit is undone. Line tables may be written another way.
std::map<std::string, std::string> lasting_sections(const Module& module) {
  std::map<std::string, std::string> sections;
  for (const elf::Model::Section& section : elf::Model(module.bytes()).sections) {
    const auto has = [&](std::string_view part) {
      return section.name.find(part) != std::string_view::npos;
    };
    if (!has("merc") && !has("_line"))
      sections.emplace(section.name, as_text(section.content.bytes()));
  }
  return sections;
}

std::string plain_text(const Binary& binary, const char* arch, const char* kernel) {
  return text_of(binary, {.archs = {arch}, .names = {kernel}}, {Style::kCuobjdump});
}

// Every address is a label, so a listing that differs only by its NOPs shows that all have
// followed.
TEST(Moving, EveryAddressFollowsAndComesBack) {
  for (const char* name : kMoving) {
    SCOPED_TRACE(name);
    const Binary original = load_fixture(name);
    const std::string text = text_of(original);
    const Binary grown = patched(original, with_nops(text));
    EXPECT_THAT(text, Not(HasSubstr(".fixed")));
    EXPECT_EQ(without(".table", without(".origin", text_of(grown))),
              without(".table", without(".origin", with_nops(text))));

    // The compiler has pairs that are closer than the evidence covers.
    const std::string back = without(kNop, text_of(grown));
    const Binary shrunk = Binary::from_bytes(
        patch(grown, std::array{Replacement{"k.sass", back}}, {}, {.allow_hazards = true}).bytes());
    for (const Image& image : original.images()) {
      if (image.kind != ImageKind::kCubin) continue;
      EXPECT_TRUE(lasting_sections(shrunk.open(image.index)) ==
                  lasting_sections(original.open(image.index)));
    }
  }
}

TEST(Moving, AModuleListingTakesTheSameEdits) {
  for (const char* name : kMoving) {
    const Binary original = load_fixture(name);
    for (const Image& image : original.images()) {
      if (image.kind != ImageKind::kCubin) continue;
      const Selection one{.images = {image.index}};
      const Binary grown = patched(original, with_nops(text_of(original, one)), one);
      EXPECT_TRUE(assemble(with_nops(text_of(original, one, {.module = true}))).bytes ==
                  image_of(grown, image.index))
          << name;
    }
  }
}

TEST(Moving, AReturnAddressFollowsAndAConstantLikeItStays) {
  const std::string text =
      ".target sm_90\n.kernel k\n"
      "[B------:R-:W-:-:S01] MOV R4, 0x30\n[B------:R-:W-:-:S01] MOV R6, 0x30\n"
      "[B------:R-:W-:-:S05] CALL.REL.NOINC $k$f\n[B------:R-:W-:-:S05] EXIT\n"
      "$k$f:\n[B------:R-:W-:-:S06] MOV R2, R4\n[B------:R-:W-:-:S05] RET.REL.NODEC R2 0x0\n";
  const Binary original = Binary::from_bytes(assemble(text).bytes);
  EXPECT_THAT(plain_text(patched(original, with_nops(text_of(original))), "sm_90", "k"),
              AllOf(HasSubstr("MOV R4, 0x60 "), HasSubstr("MOV R6, 0x30 "),
                    HasSubstr("NOINC 0x80 "), HasSubstr("R2 0x0 ")));
}

TEST(Moving, ACalleeMaySetItsOwnReturnAddress) {
  const std::string text =
      ".target sm_90\n.kernel k\n"
      "[B------:R-:W-:-:S01] MOV R2, 0x20\n[B------:R-:W-:-:S05] CALL.REL.NOINC "
      "$k$f\n[B------:R-:W-:-:S05] EXIT\n"
      "$k$f:\n[B------:R-:W-:-:S06] MOV R2, 0x20\n[B------:R-:W-:-:S05] RET.REL.NODEC R2 0x0\n";
  EXPECT_THAT(text_of(Binary::from_bytes(assemble(text).bytes)),
              testing::ContainsRegex("MOV R2, 0x20 .*MOV R2, \\.L0 "));
}

TEST(Moving, ListingsLabelWhatHoldsNoRelativeAddress) {
  EXPECT_THAT(text_of(load_fixture("moving.fatbin"), {.archs = {"sm_75"}}),
              AllOf(testing::ContainsRegex("BRX R[0-9]+ \\.start"), HasSubstr(", LEPC(.L"),
                    HasSubstr(".word 0x1, 0x0, $"), HasSubstr("INDIRECT_BRANCH_TARGETS BRX(.L"),
                    HasSubstr("EXIT_INSTR_OFFSETS all")));
  EXPECT_THAT(text_of(load_fixture("moving.linked.fatbin")),
              AllOf(HasSubstr("\n.table 0x"), HasSubstr("reloc(R_CUDA_ABS32_LO_32, greeting, .L")));
}

TEST(Moving, AnAttributeKeepsToItsInstructionWhenALineComesAfterItsLabel) {
  const Binary original = load_fixture("moving.fatbin");
  const Selection greeting{.archs = {"sm_120a"}, .names = {"greeting"}};
  const std::string text = map_lines(text_of(original, greeting), [](const std::string& line) {
    return line.find("CALL.ABS") != std::string::npos ? std::string(kNop) + line : line;
  });
  EXPECT_THAT(text_of(patched(original, text), greeting), HasSubstr("SYSCALL_OFFSETS CALL(.L"));
}

TEST(Moving, AnAttributeLosesTheEntryOfADeletedInstruction) {
  const std::string text =
      ".target sm_75\n.kernel k\n.L0: NOP\n.L1: VOTE.ANY R0, PT, PT\n.L2: BRX R2 .start\n.L3: "
      "EXIT\n"
      ".attribute COOP_GROUP_MASK_REGIDS 1, 2\n"
      ".attribute COOP_GROUP_INSTR_OFFSETS SHFL(.L0), VOTE(.L1)\n"
      ".attribute UNUSED_LOAD_BYTE_OFFSET LDG(.L0), 3\n"
      ".attribute INDIRECT_BRANCH_TARGETS BRX(.L0), 0, 2, .L1, .L3, BRX(.L2), 0, 1, .L3\n";
  const Assembly assembly = assemble(text);
  EXPECT_EQ(assembly.notes.size(), 3U);
  EXPECT_THAT(text_of(Binary::from_bytes(assembly.bytes)),
              HasSubstr(".attribute COOP_GROUP_MASK_REGIDS 2\n"
                        ".attribute COOP_GROUP_INSTR_OFFSETS VOTE(.L0)\n"
                        ".attribute INDIRECT_BRANCH_TARGETS BRX(.L1), 0, 1, .L2\n"));
}

TEST(Moving, AnAttributeStaysWithItsNopWhenANewOneGoesBeforeIt) {
  const auto assembled = [](std::string_view lines) {
    const std::string text = concat(".target sm_80\n.kernel k\n.L0:\n", lines,
                                    "EXIT\n.attribute COOP_GROUP_INSTR_OFFSETS NOP(.L0)\n");
    return text_of(Binary::from_bytes(assemble(text).bytes));
  };
  const auto marked = testing::ContainsRegex("\\.L0:\n +\\[B------:R-:W-:Y:S06\\] +NOP");
  EXPECT_THAT(assembled("NOP\n[B------:R-:W-:Y:S06] NOP\n"), marked);
  EXPECT_THAT(assembled("[B------:R-:W-:Y:S06] NOP\nNOP\n"), marked);
  EXPECT_THAT(assembled("NOP\nMOV R0, RZ\n[B------:R-:W-:Y:S06] NOP\n"),
              AllOf(HasSubstr("NOP(.L0)"), testing::Not(marked)));
}

TEST(Moving, IsRefusedWhereAnAddressCannotBeAccountedFor) {
  const Binary original = load_fixture("small.sm_90a.cubin");
  const std::string text = text_of(original, {.ids = {"0.1"}});

  const Binary odd = patched(original, appended(text, ".attribute 0x7e 0x20\n"));
  const std::string odd_text = text_of(odd, {.ids = {"0.1"}});
  EXPECT_THAT(patch_refusal(odd, with_nops(odd_text)),
              HasSubstr("the code at 0x20 would move to 0x40, but attribute 0x7e may hold"));
  EXPECT_EQ(patch_refusal(odd, replaced(odd_text, ":S01]", ":S02]")), "no error");

  EXPECT_THAT(patch_refusal(original, replaced(text, "    [B", ".inst 0xfff\n[B")),
              HasSubstr("this raw word may be a branch"));
  EXPECT_EQ(patch_refusal(original, replaced(text, "    [B", ".inst.plain 0xfff\n[B")), "no error");

  const Binary tables = load_fixture("moving.fatbin");
  const std::string grown =
      with_nops(text_of(tables, {.archs = {"sm_75"}, .names = {"jump_table"}}));
  EXPECT_THAT(patch_refusal(tables, without(".attribute", grown)),
              HasSubstr("lacks the kernel's attribute"));
  EXPECT_THAT(patch_refusal(tables, grown.substr(0, grown.find(".constant")) + ".end"),
              HasSubstr("lacks the kernel's own bank"));
}

TEST(Moving, ABranchMustLandOnAnInstruction) {
  for (const char* target : {"0x1000", "0x18"}) {
    EXPECT_THAT(
        error_of([&] { assemble(concat(".target sm_90\n.kernel k\nBRA ", target, "\nEXIT\n")); }),
        HasSubstr(concat(":3:1: no instruction of this kernel starts at ", target)));
  }
}

TEST(Modules, OneSlipInTheDataIsOneError) {
  const std::string text = text_of(load_fixture("small.sm_90a.cubin"), {}, {.module = true});
  EXPECT_THAT(error_of([&] { assemble(replaced(text, ".string .symtab", ".strin .symtab")); }),
              testing::Not(HasSubstr("^\n")));
}

TEST(Modules, AreNotPrintedIfTheirPartsOverlap) {
  Buffer bytes = image_of(load_fixture("small.sm_90a.cubin"), 0);
  const elf::Model model(bytes);
  const std::size_t at = model.header.e_shoff + model.find(".debug_frame") * sizeof(Elf64_Shdr);
  write_at(bytes, at + offsetof(Elf64_Shdr, sh_offset), Elf64_Off{1}, "offset");
  EXPECT_THAT(error_of([&] { text_of(Binary::from_bytes(bytes), {}, {.module = true}); }),
              HasSubstr("the headers contradict the layout"));
}

TEST(Moving, CompiledCodeCanLoseAllItsPrefixes) {
  const Binary original = load_fixture("moving.fatbin");
  const std::string text = map_lines(text_of(original), [](const std::string& line) {
    return line.starts_with("    [") ? line.substr(25) : line;
  });
  const std::string again = text_of(patched(original, text));
  EXPECT_THAT(again, Not(HasSubstr(".inst")));
  const Buffer afresh =
      patch(original, std::array{Replacement{"k", text_of(original)}}, {}, {.reschedule = true})
          .bytes();
  EXPECT_EQ(again, text_of(Binary::from_bytes(afresh)));
}

TEST(Companions, StayOnlyWhileNothingChanges) {
  const Binary original = load_fixture("moving.fatbin");
  const Selection one{.archs = {"sm_120a"}};
  const std::string module = text_of(original, one, {.module = true});
  const auto has_companions = [](Bytes cubin) {
    return elf::Model(cubin).find(".nv.merc.symtab") != 0;
  };
  EXPECT_TRUE(has_companions(assemble(without(".origin", module)).bytes));
  EXPECT_FALSE(has_companions(assemble(replaced(module, ":S01]", ":S02]")).bytes));
  EXPECT_FALSE(has_companions(assemble(replaced(module, ".shared 0", ".shared 64")).bytes));
  EXPECT_FALSE(has_companions(
      image_of(patched(original, replaced(text_of(original, one), ":S01]", ":S02]")), 1)));
}

}  // namespace
}  // namespace unkern::test
