// The built-in tables stand in for the vendor's disassembler.

#include <gmock/gmock.h>
#include <unkern/disassemble.h>
#include <unkern/infer.h>

#include "helpers/files.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/generation.h"

namespace unkern::test {
namespace {

using testing::HasSubstr;

class Inference : public testing::Test {
 protected:
  std::string write(std::string_view name, std::string_view text) {
    return scratch_.write(name, Buffer(text.begin(), text.end()));
  }

  InferReport learn(const std::string& arch, std::string_view listing, bool on_top = false) {
    return infer_table({arch, {write("listing", listing)}, on_top ? table_ : ""}, table_);
  }

  /// The share of the code that the learned table reads. It must misread none.
  double share_read(const Binary& binary, const std::string& arch) {
    const Table learned = Table::load(table_);
    const Table right = Table::built_in(arch).value();
    double read = 0;
    double all = 0;
    for (const Image& image : binary.images()) {
      if (image.arch != arch) continue;
      const Module module = binary.open(image.index);
      for (const Kernel& kernel : module.kernels()) {
        for (const isa::Word word : sass::generation_of(arch).layout.unpack(kernel.code)) {
          const auto text = isa::vendor_text(learned.impl(), word, 0x4000);
          EXPECT_TRUE(!text || text == isa::vendor_text(right.impl(), word, 0x4000)) << *text;
          read += text ? 1 : 0;
          all += 1;
        }
      }
    }
    return read / all;
  }

  Scratch scratch_;
  std::string table_ = scratch_.path("table");
};

std::string vendor_listing(const Binary& binary, const Selection& selection = {}) {
  return disassemble(binary, {{{selection}}, {Style::kCuobjdump}});
}

Binary maxwell() { return Binary::load(source_path("tests/fixtures/older/sm_50.cubin")); }

TEST_F(Inference, ReadsWhatItHasSeenAndMisreadsNothingElse) {
  const Binary binary = Binary::load(fixture_path("kernels.fatbin"));
  const InferReport report = learn("sm_86", vendor_listing(binary));
  EXPECT_GT(report.unseen_opcodes, 3900U);
  EXPECT_GT(share_read(binary, "sm_86"), 0.9);
  EXPECT_GT(share_read(Binary::load(fixture_path("moving.debug.fatbin")), "sm_86"), 0.2);
}

TEST_F(Inference, DoesNotPlaceARegisterThatFollowsAnother) {
  learn("sm_50",
        "code for sm_50\nFunction : k\n"
        "/*0008*/ ATOMS.CAS.64 R6, [R9], R4, R6 ; /* 0xee50000000470906 */\n"
        "/*0010*/ ATOMS.CAS R7, [R12], R6, R7 ; /* 0xee40000000670c07 */\n");
  const Table learned = Table::load(table_);
  EXPECT_EQ(isa::vendor_text(learned.impl(), 0xee40000000670c07, 0), "ATOMS.CAS R7, [R12], R6, R7");
  EXPECT_FALSE(isa::vendor_text(learned.impl(), 0xee40000000670c26, 0));
  EXPECT_FALSE(isa::vendor_text(learned.impl(), 0xee40000000870c07, 0));
}

TEST_F(Inference, KnowsAnotherArchitectureWithoutItsHeading) {
  const std::string text =
      vendor_listing(Binary::load(source_path("tests/fixtures/older/sm_35.cubin")));
  const std::size_t first = text.find("/*0008*/");
  const std::string lines = text.substr(first, text.find(".....") - first);
  EXPECT_THAT(error_of([&] { learn("sm_50", lines); }), HasSubstr("for another architecture:\n"));
  EXPECT_GT(learn("sm_35", lines).forms, 0U);
}

TEST_F(Inference, AnsweredProbesTeachMore) {
  learn("sm_50", vendor_listing(maxwell(), {.names = {"constant"}}));
  const double before = share_read(maxwell(), "sm_50");
  const Probes probes = make_probes("sm_50", table_, ProbeFormat::kCubin, 12'000);
  EXPECT_LE(probes.count, 12'000U);
  learn("sm_50", vendor_listing(Binary::from_bytes(probes.bytes)), /*on_top=*/true);
  EXPECT_GT(share_read(maxwell(), "sm_50"), before + 0.05);
}

TEST_F(Inference, ProbesStartFromNothingOnEveryGeneration) {
  for (const char* arch : {"sm_20", "sm_35", "sm_50", "sm_70"})
    EXPECT_GT(make_probes(arch, {}, ProbeFormat::kWords, 1000).count, 500U) << arch;
}

TEST_F(Inference, AFieldIsNoWiderThanItWasSeen) {
  std::string listing;
  for (const std::uint64_t value : {1, 2, 4, 7, 8}) {
    listing += "/*0" + std::to_string(value) + "00*/ MOV32I R0, " + isa::to_hex(value) + "; /* " +
               isa::to_hex(0x1800000000001de2 | value << 26, 16) + " */\n";
  }
  learn("sm_20", listing);
  const Table table = Table::load(table_);
  const auto text_with = [&](std::uint64_t value) {
    return isa::vendor_text(table.impl(), 0x1800000000001de2 | value << 26, 0);
  };
  EXPECT_EQ(text_with(0xd), "MOV32I R0, 0xd");
  EXPECT_EQ(text_with(0x10), std::nullopt);
}

TEST_F(Inference, NvdisasmsNotesOnPairsAreNoText) {
  learn("sm_50", "/* 0x001fc800e1a007f0 */\n/*0008*/ { EXIT   SLOT 0; /* 0xe30000000007000f */\n");
  EXPECT_EQ(isa::vendor_text(Table::load(table_).impl(), 0xe30000000007000f, 8), "EXIT");
}

TEST_F(Inference, AContradictionShowsBothLinesAndKeepsTheTable) {
  const std::string line = "/*0000*/ EXIT; /* 0x8000000000001de7 */\n";
  learn("sm_20", line);
  const std::string before = read_text(table_);
  EXPECT_THAT(error_of([&] { learn("sm_20", line + "/*0008*/ RET; /* 0x8000000000001de7 */\n"); }),
              AllOf(HasSubstr("listing:1: EXIT"), HasSubstr("listing:2: RET")));
  EXPECT_THAT(error_of([&] { learn("sm_20", vendor_listing(maxwell()), /*on_top=*/true); }),
              HasSubstr("this listing is for sm_50"));
  EXPECT_EQ(read_text(table_), before);
}

}  // namespace
}  // namespace unkern::test
