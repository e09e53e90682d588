#include <gmock/gmock.h>
#include <unkern/assemble.h>
#include <unkern/instruction.h>

#include "helpers/files.h"
#include "target/nvidia/isa/table.h"
#include "target/nvidia/isa/table_file.h"

namespace unkern::test {
namespace {

using testing::ElementsAre;

Instruction instruction_of(std::string_view line) {
  const Table table = Table::built_in("sm_90").value();
  return decode(table, assemble_raw(line, {.base = 0x100, .table = table}), 0x100).value();
}

TEST(BuiltIn, NoTwoFormsMatchOneWord) {
  for (const Table& owner : Table::all_built_in()) {
    if (owner.gcn() != nullptr) continue;
    const isa::Table& table = owner.impl();
    const auto forms = table.form_indices();
    ASSERT_GT(forms.size(), 300U) << table.arch();
    for (std::size_t i = 0; i < forms.size(); ++i) {
      const isa::Pattern& pattern = table.form(forms[i]).pattern;
      const auto overlaps = [&](isa::FormIndex other) {
        // Forms from listings may: a word that one does not know falls through to the next.
        return !table.form(other).is_listed && table.form(other).pattern.overlaps(pattern);
      };
      ASSERT_TRUE(std::ranges::none_of(forms.first(i), overlaps)) << isa::format_pattern(pattern);
    }
  }
}

TEST(BuiltIn, IsWhatItsFileSays) {
  const Table loaded = Table::load(source_path("tables/sm_90a.table"));
  const Table built_in = Table::built_in("sm_90a").value();
  EXPECT_EQ(loaded.mnemonics(), built_in.mnemonics());
  EXPECT_EQ(loaded.form_count(), built_in.form_count());
}

TEST(Decode, SortsAnInstructionIntoItsParts) {
  const Instruction fma = instruction_of("@!P2 FFMA.FTZ.RM R1, -|R2|, c[0x3][0x10], RZ ;");
  EXPECT_EQ(fma.mnemonic, "FFMA");
  EXPECT_THAT(fma.modifiers, ElementsAre("FTZ", "RM"));
  EXPECT_EQ(fma.size, 16U);
  EXPECT_TRUE(fma.guard.value().inverted);
  EXPECT_EQ(fma.guard.value().values.at(0).number, 2U);
  ASSERT_EQ(fma.operands.size(), 4U);
  EXPECT_TRUE(fma.operands[1].negated && fma.operands[1].absolute);
  EXPECT_EQ(fma.operands[1].values.at(0).register_class, "R");
  EXPECT_EQ(fma.operands[2].kind, Operand::Kind::kConstant);
  EXPECT_EQ(fma.operands[2].values.at(1).number, 0x10U);
  EXPECT_TRUE(fma.operands[3].values.at(0).is_constant_register);
}

TEST(Decode, TellsAddressesNamesAndMemoryApart) {
  const Value target = instruction_of("BRA 0x40 ;").operands.at(0).values.at(0);
  EXPECT_EQ(target.kind, Value::Kind::kCodeAddress);
  EXPECT_EQ(target.number, 0x40U);
  EXPECT_EQ(instruction_of("S2R R0, SR_TID.X ;").operands.at(1).kind, Operand::Kind::kName);

  const Operand address = instruction_of("LDG.E R0, desc[UR4][R2.64+0x8] ;").operands.at(1);
  EXPECT_EQ(address.kind, Operand::Kind::kMemory);
  EXPECT_EQ(address.text, "desc[UR4][R2.64+0x8]");
  EXPECT_THAT(address.modifiers, ElementsAre("64"));
  EXPECT_EQ(address.values.size(), 3U);
}

TEST(Decode, KnowsWhatIsReadAndWrittenAndHowWide) {
  const auto uses = [](std::string_view line) {
    std::string text;
    for (const Operand& operand : instruction_of(line).operands) {
      for (const Value& value : operand.values) {
        if (value.width != 0)
          text += (value.access == Access::kWritten ? " w" : " r") + std::to_string(value.width);
      }
    }
    return text;
  };
  EXPECT_EQ(uses("LDG.E.128 R8, desc[UR4][R2.64] ;"), " w4 r2 r2");
  EXPECT_EQ(uses("IMAD.WIDE R2, R4, R5, R6 ;"), " w2 r1 r1 r2");
  EXPECT_EQ(uses("HMMA.16816.F32 R8, R16, R24, R8 ;"), " w4 r4 r2 r4");
  EXPECT_EQ(uses("HMMA.1688.F16 R8, R16, R24, R8 ;"), " w2 r2 r1 r2");
  EXPECT_EQ(uses("HGMMA.64x128x16.F32 R24, gdesc[UR4], R24 ;"), " w64 r4 r64");
}

TEST(Decode, GivesNothingForAnUnknownOrCutWord) {
  const Table table = Table::built_in("sm_90").value();
  EXPECT_FALSE(decode(table, Buffer(16, 0xff)));
  const Buffer nop = assemble_raw("NOP ;", {.table = table});
  EXPECT_FALSE(decode(table, std::span(nop).first(8)));
}

}  // namespace
}  // namespace unkern::test
