// Each line of cases/ARCH.txt has a word, what nvdisasm prints for it, and our source text if that
// is another. The words stand one after another, and a 64-bit one has its control bits from bit 64
// on. `python3 -m conformance.nvidia.cases` wrote them.

#include <gmock/gmock.h>

#include "support/strings.h"
#include "target/nvidia/sass/control.h"
#include "target/nvidia/sass/words.h"

namespace unkern::test {
namespace {

std::string_view between(std::string_view text, std::string_view open, std::string_view close) {
  text.remove_prefix(text.find(open) + open.size());
  return trim(text.substr(0, text.find(close)));
}

std::string with_single_blanks(std::string_view text) {
  std::string result;
  std::unique_copy(text.begin(), text.end(), std::back_inserter(result),
                   [](char a, char b) { return a == ' ' && b == ' '; });
  return result;
}

// The text between two marks on the line of the instruction at `slot`.
std::string_view text_at(std::string_view listing, std::size_t slot, std::string_view open) {
  for (std::size_t i = 0; i < slot; ++i) take_until(listing, ';');
  return between(listing.substr(listing.rfind('\n', listing.find(';')) + 1), open, ";");
}

void check_case(const Table& table, std::size_t index, std::string_view line) {
  SCOPED_TRACE(line);
  const isa::Word word = isa::parse_hex(take_until(line, '\t')).value();
  const std::string_view vendor = take_until(line, '\t');
  const std::string_view source = line.empty() ? vendor : line;

  const sass::Layout& layout = layout_of(table);
  const std::size_t slot = index % std::max(layout.bundle, 1U);
  const std::uint64_t base = layout.entry(index - slot);
  Words words(slot, layout.padding);
  words.push_back(layout.is_wide()
                      ? word
                      : static_cast<std::uint64_t>(word) | word >> 64 << sass::kControlShift);
  EXPECT_EQ(text_at(listing_of(words, table, base, {Style::kCuobjdump}), slot, "*/"), vendor);

  const std::string listing = listing_of(words, table, base);
  EXPECT_EQ(with_single_blanks(text_at(listing, slot, "]")), with_single_blanks(source));
  EXPECT_TRUE(words_of(listing, table, base) == padded(words, table));
}

TEST(Cases, PrintAsRecordedAndAssembleToTheirWords) {
  int cases = 0;
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator(source_path("tests/target/nvidia/sass/cases"))) {
    const Table table = table_for(path.stem().native());
    const std::string text = read_text(path);
    std::size_t index = 0;
    for (std::string_view rest = text; !rest.empty(); ++cases)
      check_case(table, index++, take_until(rest, '\n'));
  }
  EXPECT_GT(cases, 3000);
}

}  // namespace
}  // namespace unkern::test
