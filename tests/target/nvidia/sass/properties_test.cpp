#include "target/nvidia/sass/properties.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "support/strings.h"
#include "support/text.h"
#include "target/nvidia/sass/instruction.h"
#include "target/nvidia/sass/lifter.h"
#include "target/nvidia/sass/roles.h"
#include "target/nvidia/sass/words.h"
#include "target/tables/forms.h"
#include "target/tables/nvidia_data.h"

namespace unkern::test {
namespace {

std::vector<Table> nvidia_tables() {
  std::vector<Table> tables = Table::all_built_in();
  std::erase_if(tables, [](const Table& table) { return !table.arch().starts_with("sm_"); });
  return tables;
}

std::vector<ir::Memory> accesses_of(std::string_view operation) {
  const std::vector<std::string_view> parts = split(operation, '.');
  return sass::memory_of(parts[0], std::vector<std::string>(parts.begin() + 1, parts.end()));
}

std::string memory_text(std::string_view operation) {
  std::string text;
  for (const ir::Memory& access : accesses_of(operation)) {
    const char* kind = access.is_atomic ? "atomic=" : access.writes ? "store=" : "load=";
    put(text, text.empty() ? "" : " ", kind, access.space, "/", access.size);
  }
  return text;
}

struct Sample {
  const isa::Form& form;
  isa::Word word;
  std::string text;  // from the mnemonic on
  const ir::Properties& properties;
};

// Some random words of each form whose opcode is known, for one table of each generation.
template <typename Visitor>
void for_each_sample(Visitor visit) {
  std::mt19937_64 random(14);
  for (const char* arch : {"sm_35", "sm_52", "sm_75", "sm_80", "sm_90a", "sm_100a", "sm_120a"}) {
    const Table owner = table_for(arch);
    const isa::Table& table = owner.impl();
    for (const isa::FormIndex index : table.form_indices()) {
      const isa::Form& form = table.form(index);
      for (int round = 0; round < 16; ++round) {
        const isa::Word noise = (form.size == 16 ? isa::Word{random()} << 64 : 0) | random();
        const isa::Word word = isa::blend(noise, form.pattern.mask, form.pattern.value);
        std::string text = isa::vendor_text(table, word, 0).value_or("");
        if (text.find("INVALID") != std::string::npos || text.find('?') != std::string::npos)
          continue;
        if (text.starts_with('@')) text.erase(0, text.find(' ') + 1);
        if (const auto* known = sass::properties_of(text.substr(0, text.find_first_of(". "))))
          visit(table, Sample{form, word, text, *known});
      }
    }
  }
}

TEST(Properties, ListTheMnemonicsOfAllTablesAndNoOthers) {
  std::set<std::string_view> listed;
  for (std::string_view line : split(built_in_nvidia_properties(), '\n')) {
    if (line.starts_with('#')) continue;
    for (const std::string_view mnemonic : split(take_until(line, ':'), ' '))
      listed.insert(mnemonic);
  }
  std::set<std::string_view> learned;
  for (const Table& table : nvidia_tables()) {
    for (const std::string_view mnemonic : mnemonics_of(table.impl())) learned.insert(mnemonic);
  }
  EXPECT_THAT(listed, testing::ContainerEq(learned));
}

TEST(Properties, HaveAMeaningAndOnlyAttributesThatTheHeadingExplains) {
  const std::string_view text = built_in_nvidia_properties();
  const std::string_view heading = text.substr(0, text.find("\n## "));
  for (std::string_view line : split(text, '\n')) {
    if (line.starts_with('#')) continue;
    const std::string_view mnemonic = split(take_until(line, ':'), ' ')[0];
    const ir::Properties* properties = sass::properties_of(mnemonic);
    if (properties == nullptr) continue;
    EXPECT_TRUE(properties->meaning.ends_with('.')) << mnemonic;
    for (std::string_view attribute : properties->attributes) {
      const std::string_view key = take_until(attribute, '=');
      const std::string term = concat(" ", key, attribute.empty() ? " " : "=");
      EXPECT_NE(heading.find(term), std::string_view::npos) << mnemonic << term;
    }
  }
}

TEST(Properties, HaveAllThatBearsOnLayoutInTheFirstSection) {
  std::set<std::string_view> first;
  for (const std::string_view opcode : sass::control_opcodes()) first.insert(opcode);
  for (const Table& table : nvidia_tables()) {
    for (const std::string_view mnemonic : mnemonics_of(table.impl())) {
      const ir::Properties* properties = sass::properties_of(mnemonic);
      if (properties == nullptr || sass::role_of(*properties) == sass::Role::kNone) continue;
      EXPECT_TRUE(first.contains(mnemonic)) << mnemonic;
    }
  }
}

TEST(Properties, TakeAnUnknownOpcodeToHaveSideEffects) {
  EXPECT_EQ(sass::properties_of("NOSUCH"), nullptr);
  EXPECT_EQ(sass::properties_of("VISET"), nullptr);
  const Table table = table_for("sm_107");
  const Words words = words_of("VISET.BM.LT.U32 R0, R1, R2 ;\nFADD R0, R1, R2 ;\n", table);
  sass::Lifter lifter(table.impl());
  EXPECT_TRUE(lifter.kind_of(words[0]).effects.is_fence);
  EXPECT_FALSE(lifter.kind_of(words[1]).effects.is_fence);
}

// The forms were learned from nvdisasm, and owe nothing to the properties.
TEST(Properties, AgreeWithTheFormsOnCodeAddresses) {
  std::set<std::string> others;
  for_each_sample([&](const isa::Table& /*table*/, const Sample& sample) {
    const ir::Flow flow = sample.properties.flow;
    if (sample.form.has_code_address
            ? flow == ir::Flow::kNext
            : flow == ir::Flow::kBranch && !sample.properties.has("absolute") &&
                  sample.text.find("c[") == std::string::npos)
      others.insert(sample.text.substr(0, sample.text.find_first_of(". ")));
  });
  EXPECT_THAT(others, testing::ElementsAre("LEPC", "ULEPC", "WARPSYNC"));
}

TEST(Properties, AgreeWithTheFormsOnAddressesInMemory) {
  std::set<std::string> others;
  for_each_sample([&](const isa::Table& /*table*/, const Sample& sample) {
    const auto has = [&](std::string_view part) {
      return sample.text.find(part) != std::string::npos;
    };
    const bool has_address = (has(" [") && !has("] [")) || has("desc[") || has("tmem[");
    const auto& memory = sample.properties.memory;
    const bool needs_address = !memory.empty() && memory[0].space != "texture";
    if (has_address ? memory.empty() && !sample.properties.has("fence")
                    : needs_address && !has("[") && !sample.properties.has("fence"))
      others.insert(sample.text.substr(0, sample.text.find_first_of(". ")));
  });
  EXPECT_THAT(others, testing::ElementsAre("QSPC"));
}

TEST(Properties, AgreeWithTheFormsOnHowManyRegistersALoadFills) {
  std::set<std::string> others;
  std::size_t count = 0;
  for_each_sample([&](const isa::Table& table, const Sample& sample) {
    const std::string operation = sample.text.substr(0, sample.text.find(' '));
    const std::vector<ir::Memory> memory = accesses_of(operation);
    if (memory.size() != 1 || memory[0].writes || memory[0].size == 0) return;
    unsigned filled = 0;
    const auto add = [&](const sass::Registers& registers) {
      if (registers.known && registers.kind().ends_with('R')) filled += registers.use.written;
    };
    sass::for_each_register(table, sample.form, sample.word, add, sass::Tops::kVisit);
    // A mask may leave out some of 256 bits, and .TEXUNPACK spreads what it has loaded.
    const bool is_masked = memory[0].size == 32 && filled < 8;
    if (filled == 0 || is_masked || operation.find(".TEXUNPACK") != std::string::npos) return;
    ++count;
    if (filled != (memory[0].size + 3) / 4) others.insert(concat(table.arch(), " ", operation));
  });
  // Maxwell's table has LDC.64 fill one register.
  EXPECT_THAT(others, testing::Each(testing::StartsWith("sm_52 LDC.64")));
  EXPECT_GT(count, 500);
}

// Each is what ptxas 13.0 makes of the PTX beside it.
TEST(Properties, AgreeWithPtxOnSpacesAndSizes) {
  const std::array<std::string_view, 3> cases[] = {
      {"ld.global.b32", "LDG.E", "load=global/4"},
      {"ld.global.v4.b32", "LDG.E.128", "load=global/16"},
      {"ld.global.v8.b32", "LDG.E.ENL2.256", "load=global/32"},
      {"ld.shared.u8", "LDS.U8", "load=shared/1"},
      {"ld.local.s16", "LDL.S16", "load=local/2"},
      {"ld.const.b64", "LDC.64", "load=constant/8"},
      {"ld.b64", "LD.E.64", "load=generic/8"},
      {"st.global.s16", "STG.E.S16", "store=global/2"},
      {"st.shared.v4.b32", "STS.128", "store=shared/16"},
      {"st.local.b32", "STL", "store=local/4"},
      {"st.u8", "ST.E.U8", "store=generic/1"},
      {"atom.add.u32", "ATOM.E.ADD.STRONG.GPU", "atomic=generic/4"},
      {"atom.global.add.f64", "ATOMG.E.ADD.F64.RN.STRONG.GPU", "atomic=global/8"},
      {"atom.shared.exch.b64", "ATOMS.EXCH.64", "atomic=shared/8"},
      {"red.global.add.noftz.f16x2", "RED.E.ADD.F16x2.RN.STRONG.GPU", "atomic=global/4"},
      {"red.global.v4.f32.add", "REDG.E.ADD.F32x4.FTZ.RN.STRONG.GPU", "atomic=global/16"},
      {"multimem.ld_reduce.v4.bf16x2", "LDGMC.E.HPADD.BF16x8.RN.STRONG.SYS", "load=global/16"},
      {"ldmatrix.m8n8.x1", "LDSM.16.M88", "load=shared/4"},
      {"ldmatrix.m8n8.x4.trans", "LDSM.16.MT88.4", "load=shared/16"},
      {"stmatrix.m8n8.x2", "STSM.16.M88.2", "store=shared/8"},
      {"st.async.b64", "STAS.64", "store=shared/8"},
      {"mbarrier.arrive.b64", "SYNCS.ARRIVE.TRANS64.A1T0", "atomic=shared/8"},
      {"cp.async.cg.shared.global", "LDGSTS.E.BYPASS.128", "load=global/16 store=shared/16"},
      {"cp.async.bulk.shared.global", "UBLKCP.S.G", "load=global/0 store=shared/0"},
      {"cp.async.bulk.global.shared", "UBLKCP.G.S", "load=shared/0 store=global/0"},
      {"cp.reduce.async.bulk.global", "UBLKRED.G.S.ADD.U64", "load=shared/0 atomic=global/0"}};
  for (const auto& [ptx, operation, memory] : cases)
    EXPECT_EQ(memory_text(operation), memory) << ptx;
}

}  // namespace
}  // namespace unkern::test
