#include "tools/learn/nvidia/nvidia_family.h"

#include "support/fail.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/isa/table_file.h"
#include "target/nvidia/sass/control.h"
#include "tools/learn/nvidia/exam.h"
#include "tools/learn/nvidia/form_learner.h"

namespace unkern::learn {
namespace {

using sass::Control;

constexpr std::size_t kMostDraws = 64;

struct RegisterNames {
  std::string_view prefix;
  std::string_view top;
  bool is_from_volta;
};
constexpr RegisterNames kRegisterClasses[] = {{"R", "RZ", false}, {"UR", "URZ", true},
                                              {"P", "PT", false}, {"UP", "UPT", true},
                                              {"B", "", true},    {"SB", "", false}};

// A legal word of the form whose control code does nothing.
Word idle_word(const isa::Table& table, const isa::FormSpec& spec, const Family& family) {
  const Examiner examiner(table, *table.find_form(spec.pattern.value), family, 0);
  Random random(spec.pattern.value);
  Word word = 0;
  for (std::size_t round = 0; round < kMostDraws; ++round) {
    word = isa::blend(examiner.draw(round, random),
                      sass::kControlBits | family.coupled_bits | sass::kTagBits, Control{}.bits());
    if (isa::decode(table, word)) break;
  }
  return word;
}

}  // namespace

Family nvidia_family(std::string arch, std::string oracle) {
  if (sass::sm_number(arch) == 0 || !std::ranges::all_of(arch, is_in_bare_name))
    fail(printable(arch), ": not an NVIDIA architecture");
  const sass::Generation& generation = sass::generation_of(arch);
  const bool is_wide = generation.layout.is_wide();
  Family family;
  family.header = {.arch = std::move(arch),
                   .oracle = std::move(oracle),
                   .opcode_bits = generation.opcode_bits,
                   .word_size = static_cast<std::uint8_t>(generation.layout.word_size)};
  for (const auto& [prefix, top, is_from_volta] : kRegisterClasses) {
    if (is_wide || !is_from_volta)
      family.header.registers.push_back({isa::ShortName(prefix), isa::ShortName(top)});
  }
  for (const std::string_view trait :
       {isa::kCompiledTrait, sass::kReadScoreboard.used, sass::kReadScoreboard.illegal,
        sass::kWriteScoreboard.used, sass::kWriteScoreboard.illegal, sass::kTagTrait}) {
    family.header.traits.emplace_back(trait);
  }
  if (is_wide) {
    family.text_bits = ~sass::kScheduleBits;
    family.schedules = {Control{.stall = 1}.bits(), Control{.stall = 15}.bits(),
                        Control{.wait_mask = 1}.bits()};
    family.coupled_bits = sass::kStayBit | generation.reuse_bits;
    family.variant_bits = isa::bit_range(9, 3) | isa::bit(91);
  } else {
    const bool has_scoreboards = generation.layout.scheduling == sass::Scheduling::kScoreboards;
    family.text_bits = isa::bit_range(0, 64) | generation.reuse_bits;
    family.schedules = {has_scoreboards ? Control{.stall = 1}.bits() : 0};
    family.coupled_bits = generation.reuse_bits;
    family.variant_bits = 0;
    family.has_short_opcodes = true;
  }
  return family;
}

isa::TableSpec read_table_of(const Family& family, const std::filesystem::path& path) {
  isa::TableSpec table = isa::read_table(path);
  const isa::TableHeader& own = table.header;
  const std::vector<std::string>& traits = family.header.traits;
  if (own.opcode_bits != family.header.opcode_bits || own.registers != family.header.registers ||
      std::ranges::mismatch(traits, own.traits).in1 != traits.end()) {
    fail(printable(path.native()), ": is a table of another family than ", family.header.arch,
         ": it says `arch ", printable(own.arch), "`");
  }
  return table;
}

// When nothing else in the control code has an effect, a field that has one shows as a blank at
// the end of the text.
void learn_control_traits(const Family& family, Oracle& oracle, std::vector<isa::FormSpec>& forms) {
  if (sass::generation_of(family.header.arch).layout.scheduling != sass::Scheduling::kScoreboards)
    return;
  const isa::PackedTable table(table_of(family, forms));
  std::vector<Word> words;
  for (const isa::FormSpec& form : forms) {
    const Word word = idle_word(*table, form, family);
    for (const Control control :
         {Control{}, Control{.read_scoreboard = 0}, Control{.write_scoreboard = 0}}) {
      words.push_back(isa::blend(word, sass::kControlBits, control.bits()));
    }
    words.push_back(word | sass::kTagBits);
  }
  const std::vector<Answer> answers = oracle.ask(words);

  const auto last_blanks = [](const std::string& text) {
    return text.size() - text.find_last_not_of(' ');
  };
  auto answer = answers.begin();
  for (isa::FormSpec& form : forms) {
    const std::optional<std::string>& idle = answer++->text;
    const auto has_effect = [&](const std::optional<std::string>& text) {
      return idle && text && last_blanks(*text) > last_blanks(*idle);
    };
    const auto set_trait = [&](std::string_view name, bool holds) {
      form.traits = (form.traits & ~table->trait(name)) | (holds ? table->trait(name) : 0);
    };
    for (const sass::ScoreboardTraits& names : {sass::kReadScoreboard, sass::kWriteScoreboard}) {
      const std::optional<std::string>& text = answer++->text;
      set_trait(names.illegal, idle && !text);
      set_trait(names.used, has_effect(text));
    }
    set_trait(sass::kTagTrait, has_effect(answer++->text));
  }
}

}  // namespace unkern::learn
