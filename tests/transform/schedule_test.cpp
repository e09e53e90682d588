#include "transform/schedule.h"

#include <gmock/gmock.h>

#include "target/targets.h"
#include "text/lines.h"

namespace unkern::test {
namespace {

using testing::ElementsAre;

ir::Function assembled(std::string_view arch, std::string_view lines) {
  ir::Function function{{.name = "k", .arch = std::string(arch), .table = Table::built_in(arch)}};
  function.target = target::make_target(function.table);
  Faults faults;
  cut_lines(lines, function.target->vendor.syntax().lines, function, faults);
  function.target->assemble(function, faults);
  EXPECT_TRUE(faults.list.empty()) << faults.list[0].problem;
  return function;
}

std::vector<std::string_view> lines_of(const ir::Function& function) {
  std::vector<std::string_view> lines;
  function.for_each_line(
      [&](const ir::Mark& mark) { lines.push_back(mark.text); },
      [&](ir::Index index) { lines.push_back(function.instructions[index].text); });
  return lines;
}

TEST(Schedule, PutsAWaitBehindLabelsAndBeforeARelocation) {
  ir::Function function = assembled("gfx90a",
                                    "s_load_dword s0, s[4:5], 0x0\n"
                                    ".L0:\n"
                                    ".reloc 4, R_AMDGPU_ABS32, table\n"
                                    "s_add_u32 s1, s0, 0x1234\n"
                                    "s_cbranch_scc1 .L0\n"
                                    "s_endpgm\n");
  function.instructions[1].is_open = true;
  Faults faults;
  transform::schedule(function, faults);
  EXPECT_THAT(lines_of(function),
              ElementsAre("s_load_dword s0, s[4:5], 0x0", ".L0", "s_waitcnt lgkmcnt(0)",
                          ".reloc 4, R_AMDGPU_ABS32, table", "s_add_u32 s1, s0, 0x1234",
                          "s_cbranch_scc1 .L0", "s_endpgm"));
  EXPECT_EQ(function.relocations.at(0).offset, function.instructions[2].offset + 4);

  function.target->lift(function);
  EXPECT_EQ(function.instructions[3].target, 1);
}

TEST(Schedule, KeepsItsControlCodesWhenTheFunctionIsAssembledAgain) {
  ir::Function function = assembled("sm_90",
                                    "LDS R0, [R2] ;\n"
                                    "ISETP.NE.AND P0, PT, R0, RZ, PT ;\n"
                                    ".L0:\n"
                                    "@P0 BRA .L0 ;\n"
                                    "EXIT ;\n");
  const Buffer open(function.code.begin(), function.code.end());
  Faults faults;
  transform::schedule(function, faults);
  const Buffer scheduled(function.code.begin(), function.code.end());
  EXPECT_NE(scheduled, open);

  function.target->assemble(function, faults);
  EXPECT_THAT(function.code, testing::ElementsAreArray(scheduled));
  function.target->lift(function);
  const auto name = [](ir::Index /*index*/) { return std::string(); };
  EXPECT_TRUE(function.target->find_hazards(function, {name}).findings.empty());
}

}  // namespace
}  // namespace unkern::test
