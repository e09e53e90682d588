#include <gmock/gmock.h>

#include <atomic>

#include "helpers/toy_disassembler.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/isa/table_file.h"
#include "tools/learn/nvidia/nvidia_family.h"
#include "tools/learn/nvidia/table_learner.h"

namespace unkern::test {
namespace {

using isa::Word;
using Disassembler = std::optional<std::string> (*)(Word, std::uint64_t);

class ToyOracle : public learn::Oracle {
 public:
  explicit ToyOracle(Disassembler disassembler = toy_text) : disassembler_(disassembler) {}

  std::vector<learn::Answer> ask(std::span<const Word> words) override {
    std::vector<learn::Answer> answers;
    for (const Word word : words) {
      const std::uint64_t address = answers.size() * sizeof word;
      answers.push_back({disassembler_(word, address), address});
    }
    return answers;
  }

 private:
  Disassembler disassembler_;
};

learn::LearnedTable learn_from(Disassembler disassembler, learn::HeadStart head = {},
                               const learn::Samples& samples = {}) {
  ToyOracle oracle(disassembler);
  return learn::learn_table(learn::nvidia_family("sm_999", "toy"), oracle, samples, head,
                            [](const isa::TableSpec&, std::size_t, std::size_t) {});
}

const learn::LearnedTable& toy_table() {
  static const learn::LearnedTable learned = learn_from(toy_text);
  return learned;
}

/// Each byte is often zero or all ones, which is where the aliases are.
Word toy_word(learn::Random& random) {
  Word word = random.word();
  for (unsigned first = 16; first < 72; first += 8) {
    word = isa::blend(
        word, isa::bit_range(first, 8),
        random.pick(std::array{word, word & isa::bit(first + 3), Word{0}, Word{0}, ~Word{0}}));
  }
  return isa::blend(word, 0xfff, kToyOpcodes[random.below(std::size(kToyOpcodes))]);
}

void expect_agreement(const isa::TableSpec& spec, Disassembler disassembler) {
  const isa::PackedTable table(spec);
  learn::Random random(12345);
  for (int i = 0; i < 20'000; ++i) {
    const Word word = toy_word(random);
    ASSERT_EQ(isa::vendor_text(*table, word, 0x7730), disassembler(word, 0x7730))
        << isa::to_hex(word);
  }
}

TEST(Learner, FindsEveryHabitOfADisassembler) {
  EXPECT_THAT(toy_table().unexplained, testing::IsEmpty());
  EXPECT_EQ(toy_table().table.opcodes.size(), std::size(kToyOpcodes));
  expect_agreement(toy_table().table, toy_text);
}

TEST(Learner, GivesTheSameTableEveryTime) {
  EXPECT_EQ(isa::format_table(learn_from(toy_text).table), isa::format_table(toy_table().table));
}

TEST(Learner, KeepsOfANeighbourOnlyWhatStillHolds) {
  const Disassembler variant = [](Word word, std::uint64_t address) {
    const auto text = toy_text(word, address);
    const bool is_new = text && (word & 0xfff) == kToyOpcodes[1] && (word & isa::bit(95)) != 0;
    return is_new ? *text + ", NEW" : text;
  };
  expect_agreement(learn_from(variant, {.neighbour = &toy_table().table}).table, variant);
}

TEST(Learner, LeavesRawWhatItCannotExplain) {
  const Disassembler erratic = [](Word word, std::uint64_t address) {
    if ((word & 0xfff) != kToyOpcodes[2]) return toy_text(word, address);
    return std::optional("JUMP.M" + std::to_string(isa::WordHash{}(word) % 1000));
  };
  const learn::LearnedTable learned = learn_from(erratic);
  EXPECT_THAT(learned.unexplained, testing::Not(testing::IsEmpty()));
  EXPECT_FALSE(learned.table.opcodes.contains(kToyOpcodes[2]));
  EXPECT_TRUE(learned.table.opcodes.contains(kToyOpcodes[1]));
}

TEST(Learner, TakesHiddenBitsFromCompiledCode) {
  learn::Samples samples;
  samples.add(std::array{kToyOpcodes[2] | isa::bit(90)});
  const isa::TableSpec table = learn_from(toy_text, {}, samples).table;
  EXPECT_TRUE((table.opcodes.at(kToyOpcodes[2]).at(0).pattern.value & isa::bit(90)) != 0);
}

}  // namespace
}  // namespace unkern::test
