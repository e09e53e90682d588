#include <gmock/gmock.h>

#include <random>

#include "target/nvidia/isa/field.h"

namespace unkern::test {
namespace {

using isa::Fidelity;
using isa::Notation;

std::vector<std::string> pieces_of(std::string_view text) {
  std::vector<isa::Token> tokens;
  isa::lex(text, {}, isa::Spaces::kDrop, tokens);
  std::vector<std::string> pieces;
  pieces.reserve(tokens.size());
  for (const isa::Token& token : tokens) pieces.emplace_back(token.text);
  return pieces;
}

std::string float_text(std::uint64_t bits, Notation notation, Fidelity fidelity) {
  std::array<char, isa::kMaxFloatText> text{};
  return {text.data(), isa::write_float(text.data(), bits, isa::float_format(notation), fidelity)};
}

TEST(Lexer, TellsNumbersFromNamesAndModifiers) {
  using testing::ElementsAre;
  EXPECT_THAT(pieces_of("TEX.B 2D,-0x1"), ElementsAre("TEX", ".B", "2D", ",", "-0x1"));
  EXPECT_THAT(pieces_of("1.5e-09 1. 16787764.B3"), ElementsAre("1.5e-09", "1.", "16787764", ".B3"));
  EXPECT_THAT(pieces_of("-QNAN(0x1) -INFO"), ElementsAre("-QNAN(0x1)", "-", "INFO"));
}

TEST(Floats, PrintAsNvdisasmPrintsThem) {
  const auto vendor = [](std::uint64_t bits) {
    return float_text(bits, Notation::kF32, Fidelity::kVendor);
  };
  EXPECT_EQ(vendor(0x3fb8aa3b), "1.4426950216293334961");
  EXPECT_EQ(vendor(0x00800000), "1.175494350822287508e-38");
  EXPECT_EQ(vendor(0x4f800000), "4.29496729600000000000e+09");
  EXPECT_EQ(vendor(0x80000000), "-0.0 ");
  EXPECT_EQ(vendor(0x7f800000), "+INF ");
  EXPECT_EQ(vendor(0xffc00001), "-QNAN ");
  EXPECT_EQ(float_text(0xffc00001, Notation::kF32, Fidelity::kLossless), "-QNAN(0x1)");
}

TEST(Floats, EveryBitPatternComesBack) {
  std::mt19937_64 random(1);
  const std::pair<Notation, unsigned> widths[] = {
      {Notation::kF16, 16}, {Notation::kBF16, 16}, {Notation::kF32, 32}, {Notation::kF64, 64}};
  for (const auto& [notation, width] : widths) {
    for (std::uint64_t i = 0; i < 1 << 16; ++i) {
      const std::uint64_t bits = width == 16 ? i : random() >> (64 - width);
      const std::string text = float_text(bits, notation, Fidelity::kLossless);
      ASSERT_EQ(isa::parse_float(text.substr(0, text.find(' ')), isa::float_format(notation)),
                bits);
    }
  }
}

}  // namespace
}  // namespace unkern::test
