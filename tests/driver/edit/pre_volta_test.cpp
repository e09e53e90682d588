// The generations before Turing, whose control words come and go with their instructions.

#include <unkern/verify.h>

#include "driver/edit/editing.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

std::string older_path(std::string_view name) {
  return source_path("tests/fixtures/older/" + std::string(name));
}
Binary older(std::string_view arch) {
  return Binary::load(older_path(std::string(arch) + ".cubin"));
}

std::string raw_text(Bytes code, std::string_view arch, Format format = {}) {
  std::string text;
  disassemble_raw(code, Table::built_in(arch).value(), 0, format,
                  [&](std::string_view lines) { text += lines; });
  return text;
}
Buffer raw_code(std::string_view text, const std::string& arch) {
  return assemble_raw(text, {.default_arch = arch});
}

TEST(Legacy, PrintsAsCuobjdumpAndComesBack) {
  for (const std::string arch : {"sm_35", "sm_50", "sm_70"}) {
    const Binary binary = older(arch);
    EXPECT_EQ(text_of(binary, {}, {Style::kCuobjdump}), read_text(older_path(arch + ".txt")));
    EXPECT_EQ(assemble(text_of(binary, {}, {.module = true})).bytes, image_of(binary, 0)) << arch;
  }
}

TEST(Legacy, EveryAddressFollowsInsertedLines) {
  const Binary binary = older("sm_50");
  const Binary grown = patched(binary, with_nops(text_of(binary)));
  const auto code_lines = [](const Binary& own) {
    return without(".origin", without(".registers", without(kNop, text_of(own))));
  };
  EXPECT_THAT(code_lines(grown), HasSubstr(".constant 2"));
  EXPECT_EQ(code_lines(grown), code_lines(binary));
}

TEST(Legacy, BranchesOfATableFromListingsLeadBothWays) {
  const std::string code = ".L0:\n    [0x28]       SSY .L1 ;\n    [0x28]  @P0  BRA .L0 ;\n.L1:\n";
  const Assembly assembly =
      assemble(".kernel k\n" + code + "[0x28] EXIT", {.default_arch = "sm_30"});
  EXPECT_THAT(text_of(Binary::from_bytes(assembly.bytes)), HasSubstr(code));
}

TEST(Legacy, ThirtyTwoBitModulesComeBackAndGrow) {
  const Binary binary = Binary::load(source_path("tests/fixtures/hosts/small32.cubin"));
  EXPECT_EQ(assemble(text_of(binary, {}, {.module = true})).bytes, image_of(binary, 0));
  const std::string text = replaced(text_of(binary), "    [0x", "POPC R9, RZ, RZ\n    [0x");
  const Binary grown = patched(binary, text);
  EXPECT_THAT(text_of(grown), AllOf(HasSubstr("POPC R9"), HasSubstr("counter)")));
  EXPECT_EQ(image_of(grown, 0)[EI_CLASS], ELFCLASS32);
}

TEST(Legacy, AControlWordNeverPartsAPair) {
  std::string lines;
  for (int i = 0; i < 6; ++i) lines += "[0x28] NOP\n";
  const Assembly assembly = assemble(".kernel k\n" + lines + "[0x04] MOV R1, R2\n[0x28] EXIT\n",
                                     {.default_arch = "sm_35"});
  EXPECT_THAT(text_of(Binary::from_bytes(assembly.bytes)), HasSubstr("[0x20]       MOV R1"));
}

TEST(Legacy, KeplersLastBranchTakesThePlaceOfAControlWord) {
  std::string lines;
  for (int i = 0; i < 7; ++i) lines += "[0x28] EXIT\n";
  const Buffer code = raw_code(lines + ".L0:\n[0x00] BRA at(.L0)\n", "sm_35");
  ASSERT_EQ(code.size(), 128U);
  EXPECT_EQ(read_at<std::uint64_t>(code, 64, ""), 0x12007ffffc1c003cU);
  EXPECT_THAT(raw_text(code, "sm_35", {Style::kCuobjdump}), HasSubstr("BRA 0x40;"));
  for (const Style style : {Style::kSource, Style::kBin2asm})
    EXPECT_EQ(raw_code(raw_text(code, "sm_35", {style}), "sm_35"), code);

  Buffer controlled = code;
  edit<std::array<std::uint64_t, 2>>(controlled, 64, [](auto& words) {
    words = {0x0800000000000000, words[0]};
  });
  EXPECT_EQ(raw_code(raw_text(controlled, "sm_35"), "sm_35"), controlled);
}

TEST(Legacy, FermiIsKeplerWithoutControlWordsOrShuffles) {
  const Buffer code = raw_code("IADD R1, R2, 0x3\n", "sm_20");
  EXPECT_EQ(read_at<std::uint64_t>(code, 0, ""), 0x4800c0000c205c03U);
  EXPECT_EQ(raw_code("IADD R1, R2, 0x3\n", "sm_30").size(), 64U);
  EXPECT_THAT(error_of([] { raw_code("SHFL.UP PT, R1, R2, 0x1, 0x0", "sm_21"); }),
              HasSubstr("SHFL"));
  EXPECT_THAT(Table::built_in("sm_30")->oracle(), HasSubstr("not checked"));
}

TEST(Bin2asm, AnUnchangedListingPatchesNothing) {
  for (const char* arch : {"sm_35", "sm_50"}) {
    const Binary binary = older(arch);
    for (const Format format :
         {Format{Style::kBin2asm}, Format{.style = Style::kBin2asm, .hex = true},
          Format{.style = Style::kBin2asm, .blocks = true}})
      EXPECT_EQ(patch_with(binary, text_of(binary, {}, format)).bytes(), image_of(binary, 0))
          << arch;
  }
}

TEST(Bin2asm, JumpTablesAndRelocationsFollowInsertedLines) {
  const Binary binary = older("sm_50");
  const std::string blocks = text_of(binary, {}, {.style = Style::kBin2asm, .blocks = true});
  const std::string grown = map_lines(blocks, [](const std::string& line) {
    return line.starts_with('\t') ? line + "\tNOP; SCHI50: 0x19, 7, 7, 000000\n" : line;
  });
  const auto code_of = [](const Binary& own) { return without(".origin", text_of(own)); };
  EXPECT_EQ(code_of(patched(binary, grown)), code_of(patched(binary, with_nops(text_of(binary)))));
}

TEST(Bin2asm, RefusesEditsThatItCannotFollow) {
  const Binary binary = Binary::from_bytes(
      assemble(".target sm_35\n.kernel k\n@P0 BRA .L1\nLDC R0, c[0x2][R0]\nBRX R0 .start\n"
               ".L0:\nFLO R1, R0\nEXIT\n.L1:\nRET\n.constant 2\n.word .L0, .L1\n")
          .bytes);
  const std::string blocks = text_of(binary, {}, {.style = Style::kBin2asm, .blocks = true});
  EXPECT_THAT(patch_refusal(binary, replaced(replaced(blocks, "FLO R1, R0;", ""), "label0:\n",
                                             "label0:\nFLO R1, R0;\n")),
              HasSubstr("seems to have moved"));
  EXPECT_THAT(patch_refusal(binary, replaced(text_of(binary, {}, {Style::kBin2asm}), "\nEXIT",
                                             "\nNOP;\nNOP;\nEXIT")),
              HasSubstr("another instruction now stands"));
  EXPECT_THAT(patch_refusal(older("sm_70"), "//Name: sums\n//Arch: sm_70\nEXIT;\n"),
              HasSubstr("is for sm_20 to sm_62"));
}

TEST(Bin2asm, RecoversAnInstructionThatWasPrintedAsAControlWord) {
  const std::string first = "//Arch: sm_50\nSCHI 0x7f0, 0x7f1, 0x7ff;\nMOV R1, R2;\n";
  const std::string lost = "SCHI 0x7ff08, 0xb2, 0x1be480;\nEXIT;\n";
  EXPECT_EQ(raw_code(first + "ef9200001647ff08: " + lost, "sm_50"),
            raw_code(first + "LDC.U16 R8, c[0x0][0x164];\nEXIT;\n", "sm_50"));
  EXPECT_THAT(error_of([&] { raw_code(first + lost, "sm_50"); }), HasSubstr("use `bin2asm -hex`"));
}

TEST(Bin2asm, TakesOlderSpellingsAndBareWords) {
  const std::string old =
      "//Arch: sm_20\r\nS2R R0, SR_Tid_X;\r\nISETP.GE.AND P0, pt, R0, c [0x0] [0x20], pt;\r\n"
      "BINCODE.x8000000000001de7;\r\n";
  EXPECT_EQ(raw_code(old, "sm_20"),
            raw_code("S2R R0, SR_TID.X\nISETP.GE.AND P0, PT, R0, c[0x0][0x20], PT\nEXIT", "sm_20"));
  EXPECT_THAT(error_of([] { raw_code("//Arch: sm_50\nSCHI 0x1, 0x2, 0x3, 0x4;\n", "sm_50"); }),
              HasSubstr("listing:2: SCHI has at most 3 values"));
}

TEST(Listings, OfAnyStylePrintInAnother) {
  for (const std::string arch : {"sm_35", "sm_50"}) {
    const auto lines_of = [](const Binary& own) {
      return without("//", text_of(own, {}, {Style::kBin2asm}));
    };
    const Binary binary = older(arch);
    for (const std::string& text : {text_of(binary), read_text(older_path(arch + ".txt")),
                                    text_of(binary, {}, {.style = Style::kBin2asm, .hex = true})})
      EXPECT_EQ(lines_of(load_listing(text)), lines_of(binary)) << text.substr(0, 60);
  }
}

}  // namespace
}  // namespace unkern::test
