// Each line of cases/ARCH.txt has a word, what nvdisasm prints for it, and our source text if that
// is another. The word stands at 16 times its line's index. `python3 -m conformance.cases` wrote
// them.

#include <gmock/gmock.h>

#include "isa/strings.h"
#include "sass/control.h"
#include "sass/words.h"

namespace unkern::test {
namespace {

std::string_view between(std::string_view text, std::string_view open, std::string_view close) {
  text.remove_prefix(text.find(open) + open.size());
  return isa::trim(text.substr(0, text.find(close)));
}

std::string with_single_blanks(std::string_view text) {
  std::string result;
  std::unique_copy(text.begin(), text.end(), std::back_inserter(result),
                   [](char a, char b) { return a == ' ' && b == ' '; });
  return result;
}

void check_case(const Table& table, std::uint64_t address, std::string_view line) {
  SCOPED_TRACE(line);
  const isa::Word word = isa::parse_hex(isa::take_until(line, '\t')).value();
  const std::string_view vendor = isa::take_until(line, '\t');
  const std::string_view source = line.empty() ? vendor : line;
  EXPECT_EQ(between(listing_of({word}, table, address, {Style::kCuobjdump}), "*/", ";"), vendor);

  const std::string listing = listing_of({word}, table, address);
  EXPECT_EQ(with_single_blanks(between(listing, "]", ";")), with_single_blanks(source));
  EXPECT_TRUE(words_of(listing, table, address) == Words{word});
}

TEST(Cases, PrintAsRecordedAndAssembleToTheirWords) {
  int cases = 0;
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator(source_path("tests/sass/cases"))) {
    const Table table = table_for(path.stem().native());
    const std::string text = read_text(path);
    std::uint64_t address = 0;
    for (std::string_view rest = text; !rest.empty(); address += sass::kWordSize, ++cases) {
      check_case(table, address, isa::take_until(rest, '\n'));
    }
  }
  EXPECT_GT(cases, 3000);
}

}  // namespace
}  // namespace unkern::test
