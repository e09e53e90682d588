#include <gmock/gmock.h>

#include <random>

#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/isa/encoder.h"
#include "target/nvidia/isa/stencil.h"
#include "target/nvidia/isa/toy.h"

namespace unkern::test {
namespace {

using isa::Word;

class Engine : public testing::Test {
 protected:
  std::vector<isa::Token> tokens_of(std::string_view text) const {
    std::vector<isa::Token> tokens;
    isa::lex(text, table_->registers(), isa::Spaces::kDrop, tokens);
    return tokens;
  }

  std::string text_of(Word word, std::uint64_t address = 0) const {
    return isa::vendor_text(*table_, word, address).value_or("none");
  }

  /// The word in hexadecimal, or why there is none.
  std::string word_of(std::string_view text, std::uint64_t address = 0) {
    const auto tokens = tokens_of(text);
    const auto encoding = encoder_.encode(tokens, address);
    return encoding ? isa::to_hex(encoding->word) : encoder_.explain(tokens, address).message;
  }

  const isa::PackedTable table_{read_table_text(kToyTable)};
  isa::Encoder encoder_{*table_};
};

TEST_F(Engine, Decodes) {
  EXPECT_EQ(text_of(0x04008201), "add v1, [s2]");
  EXPECT_EQ(text_of(0x05ff82ff), "add.sat vz, [s2+-0x4]");
  EXPECT_EQ(text_of(0x0800feff, 0x100), "jump 0xfc");
  EXPECT_EQ(text_of(0x3fc00000'0e000007), "mov v7, 1.5");
}

TEST_F(Engine, KnowsNothingBeyondItsRows) {
  EXPECT_EQ(text_of(0x06000000), "none");
  EXPECT_EQ(text_of(0x07000000), "none");
  EXPECT_EQ(text_of(0xfc000000), "none");
}

TEST_F(Engine, EncodesWithTheUsualHiddenBits) {
  EXPECT_EQ(word_of("add v1, [s2]"), "0x4008201");
  EXPECT_EQ(word_of("ADD.SAT VZ,[s2+-4]"), "0x5ff82ff");
  EXPECT_EQ(word_of("add v1, [s2+0x0]"), "0x4008201");
  EXPECT_EQ(word_of("jump 0xfc", 0x100), "0x800feff");
  EXPECT_EQ(word_of("mov v7, 1.5"), "0x3fc000000e000007");
}

TEST_F(Engine, RefusesWhatAFieldCannotHoldExactly) {
  EXPECT_EQ(word_of("add v1, [s2+0x6]"),
            "`0x6` does not fit: add takes -0x200 to 0x1fc in steps of 4 here");
  EXPECT_EQ(word_of("add v255, [s2]"), "`v255` does not fit: add takes v0 to v254 or vz here");
  EXPECT_THAT(word_of("mov v7, 1e39"), testing::HasSubstr("within the range"));
  EXPECT_EQ(word_of("add s1, [s2]"), "no form of add takes `s1` here");
  EXPECT_EQ(word_of("add v1"), "add needs more here");
  EXPECT_EQ(word_of("jmp 0x0"), "toy has no instruction `jmp`");
}

TEST_F(Engine, FormsCarryTheirSize) {
  EXPECT_EQ(table_->find_form(0x0c000000)->size, 4);
  EXPECT_EQ(table_->find_form(0x0e000000)->size, 8);
}

TEST_F(Engine, WhatARegisterIsUsedForMayDependOnAModifier) {
  const auto uses = table_->get(table_->find_form(0x04000000)->uses);
  EXPECT_EQ(table_->use_in(uses[0], 0x04000000), (isa::Use{0, 1}));
  EXPECT_EQ(table_->use_in(uses[0], 0x05000000), (isa::Use{1, 1}));
  EXPECT_EQ(table_->use_in(uses[1], 0x05000000), (isa::Use{2, 0}));
}

TEST_F(Engine, EveryWordComesBackFromItsTextAndPins) {
  std::mt19937_64 random(1);
  int decoded_words = 0;
  for (int i = 0; i < 5000; ++i) {
    const Word word = random() & ~0xf0000000ULL;
    const auto decoded = isa::decode(*table_, word);
    if (!decoded) continue;
    ++decoded_words;
    const std::string text = isa::render(*table_, *decoded, word, 0x40, isa::Fidelity::kLossless);
    const auto tokens = tokens_of(text);
    const auto pinned = encoder_.hidden_bits_for(word, tokens, 0x40, 0);
    ASSERT_TRUE(pinned) << text;
    EXPECT_EQ(isa::to_hex(encoder_.encode(tokens, 0x40, pinned->hidden_bits)->word),
              isa::to_hex(word));
  }
  EXPECT_GT(decoded_words, 2500);
}

TEST_F(Engine, AValueThatChangesTheTextChangesTheShape) {
  const auto shape = [&](Word word) {
    return isa::shape_of(*table_, *table_->find_form(word), word);
  };
  EXPECT_TRUE(shape(0x04018201) == shape(0x04ff8507));
  EXPECT_FALSE(shape(0x04018201) == shape(0x04008201));
}

}  // namespace
}  // namespace unkern::test
