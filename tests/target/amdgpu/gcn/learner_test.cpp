// The learner, with a built-in table playing LLVM for a few instructions of each kind.

#include "support/source.h"
#include "target/amdgpu/gcn/dwords.h"
#include "target/amdgpu/gcn/table_file.h"
#include "tools/learn/amdgpu/table_learner.h"

namespace unkern::test {
namespace {

using gcn::learn::Answer;

constexpr std::string_view kTaught[] = {"s_add_u32",         "s_waitcnt",        "s_cbranch_scc0",
                                        "s_getreg_b32",      "v_add_f16_e32",    "v_add_f16_e64",
                                        "v_add_f16_dpp",     "v_cmp_eq_u32_e32", "v_fmaak_f32",
                                        "global_atomic_add", "image_load"};

class TableAsOracle : public gcn::learn::Oracle {
 public:
  explicit TableAsOracle(const gcn::Table& table) : table_(table) {}

  std::vector<Answer> ask(std::span<const gcn::Word> words, gcn::Wave wave) override {
    const gcn::Printer printer(table_, wave);
    std::vector<Answer> answers;
    for (const gcn::Word& word : words) {
      Answer& answer = answers.emplace_back();
      const gcn::Instruction instruction = printer.decoder().decode({word.bytes(), sizeof word});
      text_.clear();
      if (instruction.form == nullptr ||
          std::ranges::count(kTaught, printer.decoder().mnemonic(instruction)) == 0 ||
          !printer.print_llvm(instruction, text_)) {
        continue;
      }
      answer = {std::string(text_.view()), instruction.size};
      if (tamper) tamper(answer.text);
    }
    return answers;
  }

  std::vector<gcn::learn::Assembled> assemble(std::span<const std::string> lines,
                                              gcn::Wave wave) override {
    std::vector<gcn::learn::Assembled> made;
    for (const std::string& line : lines) {
      const gcn::Encoded encoded = gcn::Assembler(table_, wave).assemble(line);
      made.push_back({encoded.word, {line, static_cast<unsigned>(encoded.bytes().size())}});
    }
    return made;
  }

  std::function<void(std::string&)> tamper;

 private:
  const gcn::Table& table_;
  TextBuffer text_;
};

TEST(Learner, RecoversWhatItsOracleKnowsAndGivesUpOnTheRest) {
  const Gpu teacher("gfx1030");
  TableAsOracle oracle(*teacher.table.gcn());
  // No form has a modifier that comes with a sign and bars together.
  oracle.tamper = [](std::string& text) {
    const bool has_both =
        text.find('|') != std::string::npos && text.find('-') != std::string::npos;
    if (text.starts_with("v_add_f16_e64") && has_both) text += " surprise";
  };
  const auto learned = gcn::learn::learn_table(teacher.table.gcn()->processor(), oracle);
  EXPECT_THAT(learned.unexplained, testing::Contains(testing::HasSubstr("surprise")));

  Gpu pupil("gfx1030");
  pupil.table = Table::parse(gcn::table_text(learned.table), "learned");
  for (const std::string_view line :
       {"s_add_u32 s5, 0x1234, vcc_hi", "s_waitcnt vmcnt(33) lgkmcnt(2)", "s_cbranch_scc0 7",
        "s_getreg_b32 s1, hwreg(HW_REG_MODE, 2, 3)", "v_add_f16_e32 v9, lit(0x12345678), v3",
        "v_add_f16_dpp v1, -v2, |v3| row_shl:3 row_mask:0x1 bank_mask:0x2 fi:1",
        "v_add_f16_dpp v1, v2, v3 dpp8:[7,6,5,4,3,2,1,0]", "v_fmaak_f32 v1, v2, v3, 0x4321",
        "global_atomic_add v1, v2, v3, s[4:5] offset:-8 glc", "global_atomic_add v[2:3], v3, off",
        "image_load v[4:6], v[1:3], s[8:15] dmask:0x7 dim:SQ_RSRC_IMG_3D"}) {
    EXPECT_EQ(pupil.listing(teacher.assemble(line)), concat("    ", line, "\n"));
    EXPECT_EQ(pupil.assemble(line), teacher.assemble(line)) << line;
  }
  pupil.is_wave64 = true;
  EXPECT_EQ(pupil.text("7d840300"), "v_cmp_eq_u32_e32 vcc, v0, v1");
}

}  // namespace
}  // namespace unkern::test
