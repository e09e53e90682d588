#include <gmock/gmock.h>

#include "target/nvidia/isa/toy.h"

namespace unkern::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string toy_with(std::string_view from, std::string_view to) {
  std::string text(kToyTable);
  return text.replace(text.find(from), from.size(), to);
}

std::string complaint_about(std::string_view from, std::string_view to) {
  return error_of([&] { read_table_text(toy_with(from, to)); });
}

TEST(TableFile, ReadsBackWhatItWrites) {
  const isa::TableSpec table = read_table_text(kToyTable);
  EXPECT_TRUE(read_table_text(isa::format_table(table)) == table);
}

TEST(TableFile, SurvivesAnEditor) {
  std::string text = "\xef\xbb\xbf# my table\r\n";
  for (const char c : kToyTable) text += c == '\n' ? " \r\n" : std::string(1, c);
  EXPECT_TRUE(read_table_text(text) == read_table_text(kToyTable));
}

TEST(TableFile, PassesOverTheFlowAndLatencyThatFormat1Allows) {
  EXPECT_TRUE(read_table_text(toy_with("usual=15", "usual=15 flow=branch latency=4")) ==
              read_table_text(kToyTable));
}

TEST(TableFile, HoldsOnlyWhatDiffersFromItsBase) {
  const isa::TableSpec base = read_table_text(kToyTable);
  isa::TableSpec table = read_table_text(toy_with("jump", "goto"));
  table.opcodes.erase(3);
  const isa::BaseTable extended{base, "base"};
  const std::string text = isa::format_table(table, &extended);
  EXPECT_THAT(text, Not(HasSubstr("add")));

  const Scratch scratch;
  scratch.write("base", Buffer(kToyTable.begin(), kToyTable.end()));
  EXPECT_TRUE(isa::read_table(scratch.write("t", Buffer(text.begin(), text.end()))) == table);
}

TEST(TableFile, NamesTheLineAndTheCause) {
  EXPECT_THAT(complaint_about("table 1", "table 2"),
              EndsWith("/t:1: this release reads table format 1 only"));
  EXPECT_THAT(complaint_about("25=0x1", "24=0x1"), EndsWith(":25: two forms match the same word"));
  EXPECT_THAT(complaint_about("<=offset>", "<=off>"), EndsWith(":17: no choice is named `off`"));
  EXPECT_THAT(complaint_about("<s 8-14>", "<q 8-14>"), EndsWith(":17: expected a field after `<`"));
  EXPECT_THAT(complaint_about(" 01 ", " 1 "), EndsWith(":12: expected one symbol a bit"));
  EXPECT_THAT(complaint_about("end\n", ""), HasSubstr("stops before its `end` line"));
  EXPECT_THAT(complaint_about("arch toy", "extends t"), HasSubstr("in a circle"));
}

}  // namespace
}  // namespace unkern::test
