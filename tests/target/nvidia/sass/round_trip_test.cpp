#include <gmock/gmock.h>

#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/control.h"
#include "target/nvidia/sass/words.h"
#include "tools/learn/nvidia/exam.h"
#include "tools/learn/nvidia/nvidia_family.h"

namespace unkern::test {
namespace {

/// Words of every form, with random hidden bits and a control code that all forms accept.
Words words_of_every_form(const isa::Table& table, std::size_t each) {
  const learn::Family family = learn::nvidia_family(std::string(table.arch()), "");
  learn::Random random(isa::text_key(table.arch()));
  Words words;
  for (const isa::FormIndex index : table.form_indices()) {
    const learn::Examiner examiner(table, table.form(index), family, family.schedules[0]);
    for (std::size_t i = 0; i < each; ++i) {
      const isa::Word word = examiner.draw(random.below(1 << 20), random);
      if (isa::decode(table, word)) words.push_back(word);
    }
  }
  return words;
}

TEST(RoundTrip, EveryFormOfEveryTableComesBackAsText) {
  for (const Table& table : Table::all_built_in()) {
    if (table.gcn() != nullptr) continue;
    const Words words = padded(words_of_every_form(table.impl(), 2), table);
    const std::string listing = listing_of(words, table, 0x100);
    EXPECT_GT(words.size(), table.form_count()) << table.arch();
    // Where two forms from listings spell a word alike, one of them gives way.
    const bool is_listed = table.impl().trait(isa::kListedTrait) != 0;
    EXPECT_EQ(listing.substr(std::min(listing.find(".inst"), listing.size()), is_listed ? 0 : 40),
              "")
        << table.arch();
    EXPECT_TRUE(words_of(listing, table, 0x100) == words) << table.arch();
  }
}

// Words of one shape share a stencil and its hidden bits, which only the first of them was tried
// with.
TEST(RoundTrip, WordsThatDifferOnlyInTheirFieldsComeBack) {
  for (const char* arch : {"sm_30", "sm_35", "sm_61", "sm_75", "sm_86", "sm_90a", "sm_120a"}) {
    const Table table = table_for(arch);
    learn::Random random(1);
    Words words;
    for (const isa::Word word : words_of_every_form(table.impl(), 1)) {
      const isa::Word fields = table.impl().find_form(word)->field_bits;
      for (int i = 0; i < 12; ++i)
        words.push_back(isa::blend(word, fields, random.word_of_any_density()));
    }
    EXPECT_TRUE(words_of(listing_of(words, table), table) == padded(words, table)) << arch;
  }
}

TEST(RoundTrip, NoiseComesBack) {
  learn::Random random(2);
  Words words(20'000);
  for (isa::Word& word : words) word = random.word_of_any_density();
  const Table table = table_for("sm_100a");
  EXPECT_TRUE(words_of(listing_of(words, table, 0, {.hex = true}), table) == words);
}

TEST(RoundTrip, NoiseComesBackWithItsControlWords) {
  learn::Random random(3);
  Words noise(4'000);
  for (isa::Word& word : noise) word = random.word_of_any_density();
  const Bytes bytes = bytes_of_all(noise);
  for (const char* arch : {"sm_20", "sm_30", "sm_35", "sm_50"}) {
    std::string listing;
    disassemble_raw(bytes, table_for(arch), 0, {}, [&](std::string_view text) { listing += text; });
    EXPECT_TRUE(std::ranges::equal(assemble_raw(listing, {.table = table_for(arch)}), bytes))
        << arch;
  }
}

}  // namespace
}  // namespace unkern::test
