#include "tools/learn/amdgpu/inverse.h"

#include <algorithm>
#include <set>

#include <unkern/table.h>

#include "support/strings.h"
#include "support/text.h"

namespace unkern::gcn::learn {
namespace {

/// An operand has alternatives with `|` between them: `-` for none, a fixed text, or
/// KIND:WIDTHS@BITS. Bits behind a source's nine negate it and take its absolute value. A modifier
/// is NAME@BITS.
struct Recipe {
  std::string_view format;
  std::string_view start;  // of the mnemonics to try it with
  std::string_view operands;
  std::string_view modifiers;
  std::string_view sample;    // a word with another value in each field
  std::string_view variants;  // of the sample, with which operands have other widths
};

constexpr std::string_view kVop3Sample = "0-7=4 32-40=0x108 41-49=0x10c 50-58=0x110";
constexpr std::string_view kBufferOperands =
    "-|v:1/2/3/4/5@40-47 off|v:1/2@32-39 quad:4@48-52 src@56-63";
constexpr std::string_view kMemorySample = "32-39=4 40-47=8 48-52=3 56-63=16";

// clang-format off
constexpr Recipe kRecipes[] = {
    {"sop2", "s_", "-|src:1/2@16-22 src:1/2@0-7 src:1/2@8-15", "", "0-7=4 8-15=8 16-22=12"},
    {"sopk", "s_", "src:1/2@16-22 number@0-15", "", "0-15=3 16-22=12"},
    {"sopk", "s_setreg", "number@0-15 src@16-22|literal", "", "0-15=3 16-22=12 32-63=0x1234"},
    {"sop1", "s_", "-|src:1/2@16-22 -|src:1/2@0-7", "", "0-7=4 16-22=12"},
    {"sopc", "s_", "src:1/2@0-7 src:1/2@8-15", "", "0-7=4 8-15=8"},
    {"sopp", "s_", "-|number@0-15", "", "0-15=3"},
    {"smrd", "s_", "-|src:1/2/4/8/16@15-21", "", "15-21=16"},
    {"smrd", "s_", "src:1/2/4/8/16@15-21 pair:2/4@9-14 src@0-7|number@0-7", "", "0-7=4 9-14=4 15-21=16"},
    {"smrd32", "s_", "src:1/2/4/8/16@15-21 pair:2/4@9-14 number@32-63", "", "9-14=4 15-21=16 32-63=0x1234"},
    {"vop2", "v_", "v@17-24 -|vcc src@0-8 -|literal v@9-16 -|vcc|literal", "", "0-8=0x104 9-16=8 17-24=12 32-63=0x1234"},
    {"vop2", "v_", "v@17-24|src@17-24 src@0-8 src@9-16", "", "0-8=4 9-16=0x88 17-24=12", "|8=1"},
    {"vop1", "v_", "-|v:1/2@17-24|src@17-24 -|src:1/2@0-8", "", "0-8=0x104 17-24=12"},
    {"vopc", "v_cmp", "vcc src:1/2@0-8 v:1/2@9-16", "", "0-8=0x104 9-16=8"},
    {"vintrp", "v_interp", "v@18-25 v@0-7|parameter@0-7 attribute@8-15", "", "0-7=1 8-15=8 18-25=12"},
    {"vop3", "v_", "-|v:1/2@0-7|src:2@0-7 -|src:1/2@32-40,61,8 -|src:1/2@41-49,62,9", "clamp@11 omod@59-60", kVop3Sample},
    {"vop3", "v_", "v:1/2/4@0-7 src:1/2@32-40,61,8 src:1/2@41-49,62,9 src:1/2/4@50-58,63,10", "clamp@11 omod@59-60", kVop3Sample, "|58=0"},
    {"vop3", "v_", "v:1/2@0-7 src:2@8-14 src:1/2@32-40,61 src:1/2@41-49,62 -|src:1/2@50-58,63", "omod@59-60", kVop3Sample, "8-14=20|8-14=20 58=0"},
    {"ds", "ds_", "-|v:1/2/3/4@56-63 -|v@32-39 -|v:1/2/3/4@40-47 -|v:1/2@48-55", "offset:@0-15 gds@17", kMemorySample, "|0-15=0x102|0-15=0x102 17=1"},
    {"ds", "ds_", "-|v:2/4@56-63 v@32-39 -|v:1/2@40-47 -|v:1/2@48-55", "offset0:@0-7 offset1:@8-15 gds@17", kMemorySample, "0-15=0x102"},
    {"flat", "flat_", "-|v:1/2/3/4@56-63 v:2@32-39 -|v:1/2/3/4@40-47", "glc@16 slc@17", kMemorySample, "|16=1"},
    {"mubuf", "buffer_", "", ""},
    {"mubuf", "buffer_", kBufferOperands, "idxen@13 offen@12 addr64@15 offset:@0-11 glc@14 slc@54 lds@16 tfe@55", kMemorySample,
     "|12=1|15=1|16=1|12,16=3|15,16=3|55=1|12,55=3|15,55=3"},
    {"mtbuf", "tbuffer_", kBufferOperands, "format:@19-25 idxen@13 offen@12 addr64@15 offset:@0-11 glc@14 slc@54", kMemorySample, "|12=1|15=1"},
    {"mimg", "image_", "v:1/2/3/4/5@40-47 v:1/2/3/4/5@32-39 quad:8@48-52 -|quad:4@53-57",
     "dmask:@8-11 unorm@12 glc@13 slc@25 r128@15 tfe@16 lwe@17 da@14", "32-39=4 40-47=8 48-52=3 53-57=7",
     "8-11=1|8-11=3|8-11=7|8-11=15|8-11=1 16=1|8-11=3 16=1|8-11=15 16=1"},
    {"exp", "exp", "target@4-9 off|v@32-39 off|v@40-47 off|v@48-55 off|v@56-63", "done@11 compr@10 vm@12", kMemorySample},
    {"exp", "exp", "target@4-9 off|v@32-39 off|v@32-39 off|v@40-47 off|v@40-47", "done@11 compr@10 vm@12", kMemorySample, "10=1"},
};
// clang-format on

/// The tables of these have most of the names.
constexpr std::string_view kRelatives[] = {"gfx803", "gfx1010"};
constexpr std::string_view kOwnMnemonics =
    "buffer_wbinvl1_sc image_atomic_rsub v_add_i32 v_sub_i32 v_subrev_i32 v_ashr_i32 v_ashr_i64 "
    "v_lshl_b32 v_lshl_b64 v_lshr_b32 v_lshr_b64 v_max_legacy_f32 v_min_legacy_f32 v_log_clamp_f32 "
    "v_rcp_clamp_f32 v_rcp_clamp_f64 v_rcp_legacy_f32 v_rsq_clamp_f32 v_rsq_clamp_f64 "
    "v_rsq_legacy_f32";

std::vector<std::string> candidate_mnemonics() {
  constexpr std::string_view kCompare = "v_cmp";
  std::set<std::string> names;
  for (const std::string_view name : unkern::split(kOwnMnemonics, ' ')) names.emplace(name);
  for (const std::string_view relative : kRelatives) {
    const auto table = unkern::Table::built_in(relative);
    if (!table) continue;
    for (const std::string_view name : table->mnemonics()) {
      names.emplace(name);
      // Each comparison has a signalling twin.
      if (name.starts_with(kCompare))
        names.insert(concat(kCompare, "s", name.substr(kCompare.size())));
    }
  }
  return {names.begin(), names.end()};
}

// Recipes

std::vector<Spelling> parse_spellings(std::string_view text) {
  std::string_view widths = take_until(text, '@');
  const Bits bits = Bits::parse(text);
  const std::string_view name =
      widths.ends_with(':') ? std::exchange(widths, {}) : take_until(widths, ':');
  std::vector<Spelling> spellings;
  for (const std::string_view width : unkern::split(widths.empty() ? "1" : widths, '/'))
    spellings.push_back({name, parse_value(width), bits});
  return spellings;
}

/// Without their mnemonic.
std::vector<Phrase> phrases_of(const Recipe& recipe) {
  std::vector<Phrase> phrases(1);
  for (const std::string_view modifier : unkern::split(recipe.modifiers, ' '))
    phrases[0].modifiers.push_back(parse_spellings(modifier)[0]);
  for (const std::string_view operand : unkern::split(recipe.operands, ' ')) {
    for (const Phrase& shorter : std::exchange(phrases, {})) {
      for (const std::string_view alternative : unkern::split(operand, '|')) {
        for (const Spelling& spelling : parse_spellings(alternative)) {
          Phrase& phrase = phrases.emplace_back(shorter);
          if (spelling.name != "-") phrase.operands.push_back(spelling);
        }
      }
    }
  }
  return phrases;
}

// Words as lines

std::string registers(std::string_view file, unsigned first, unsigned width) {
  return width == 1 ? concat(file, first) : concat(file, "[", first, ":", first + width - 1, "]");
}

std::string source_text(unsigned code, unsigned width, std::string_view literal) {
  constexpr std::pair<unsigned, std::string_view> kPairs[] = {
      {104, "flat_scratch"}, {106, "vcc"}, {108, "tba"}, {110, "tma"}, {126, "exec"}};
  constexpr std::string_view kLast[] = {"src_vccz", "src_execz", "src_scc", "src_lds_direct"};
  if (code >= 256) return registers("v", code - 256, width);
  if (code < 104) return registers("s", code, width);
  for (const auto& [first, name] : kPairs) {
    if (code / 2 == first / 2) return concat(name, code != first ? "_hi" : width == 1 ? "_lo" : "");
  }
  if (code < 124) return registers("ttmp", code - 112, width);
  if (code == 124) return "m0";
  if (code >= 128 && code <= 208) return code <= 192 ? concat(code - 128) : concat("-", code - 192);
  if (code >= 240 && code < 248) return std::string(kInlineFloats[code - 240].text);
  return std::string(code == kLiteralCode ? literal : code >= 251 ? kLast[code - 251] : "off");
}

std::string target_text(unsigned code) {
  if (code == 8 || code == 9) return code == 8 ? "mrtz" : "null";
  return code >= 32   ? concat("param", code - 32)
         : code >= 12 ? concat("pos", code - 12)
                      : concat("mrt", code);
}

std::string operand_text(const Spelling& operand, const Word& word, std::string_view literal) {
  const std::string_view kind = operand.name;
  const unsigned code = operand.bits.get(word);
  if (operand.bits.empty()) return std::string(kind == "literal" ? literal : kind);
  if (kind == "v") return registers("v", code, operand.width);
  if (kind == "number") return concat(code);
  if (kind == "target") return target_text(code);
  if (kind == "parameter") return concat("p", code == 2 ? 0 : 10 + 10 * code);
  if (kind == "attribute")
    return concat("attr", code / 4, ".", std::string_view("xyzw").substr(code % 4, 1));
  const unsigned scale = kind == "quad" ? 4 : kind == "pair" ? 2 : 1;
  std::string text = source_text(code % 512 * scale, operand.width, literal);
  if ((code & 1024) != 0) text = concat("|", text, "|");
  return (code & 512) != 0 ? concat("neg(", text, ")") : text;
}

/// With `lit(…)`, a literal stays one even if it could be inline.
std::string line_of(const Phrase& phrase, const Word& word, bool with_lit) {
  constexpr std::string_view kOutputModifiers[] = {"", " mul:2", " mul:4", " div:2"};
  const Hex bits{word.get(32, 32)};
  const std::string literal = with_lit ? concat("lit(", bits, ")") : concat(bits);
  std::string line = phrase.mnemonic;
  for (std::string_view separator = " "; const Spelling& operand : phrase.operands)
    put(line, std::exchange(separator, ", "), operand_text(operand, word, literal));
  for (const auto& [name, width, place] : phrase.modifiers) {
    const unsigned code = place.get(word);
    if (name == "omod") {
      line += kOutputModifiers[code];
    } else if (code != 0 || name == "format:") {  // whose default is not zero
      put(line, " ", name, name.ends_with(':') ? concat(code) : "");
    }
  }
  return line;
}

}  // namespace

InverseOracle::InverseOracle(Llvm& llvm, const Processor& processor)
    : llvm_(llvm), formats_(formats_of(processor)) {
  const std::vector<std::string> mnemonics = llvm.known_mnemonics(candidate_mnemonics());
  // Where several phrases make one word, as with the widths of an image's address, one is enough.
  std::set<decltype(Word::parts)> seen;
  for (const Recipe& recipe : kRecipes) {
    const auto format = std::ranges::find(formats_, recipe.format, &Format::name);
    if (format == formats_.end()) continue;
    std::vector<Phrase> tried;
    std::vector<std::string> lines;
    for (const Pattern& variant : parse_cases(recipe.variants)) {
      const Word sample = (Pattern::parse(recipe.sample) + variant).value;
      for (Phrase& phrase : phrases_of(recipe)) {
        for (const std::string& mnemonic : mnemonics) {
          if (!mnemonic.starts_with(recipe.start)) continue;
          phrase.mnemonic = concat(mnemonic, format->suffix == Suffix::kE64 ? "_e64" : "");
          lines.push_back(line_of(tried.emplace_back(phrase), sample, false));
        }
      }
    }
    const std::vector<Assembled> made = llvm.assemble(lines, Wave::k64);
    for (std::size_t i = 0; i < made.size(); ++i) {
      const Word& word = made[i].word;
      const OpcodeKey opcode = opcode_of(word);
      // Other names for a mnemonic may take fewer kinds of operands.
      if (stem_of(made[i].answer.text) == stem_of(lines[i]) && opcode.first == &*format &&
          line_of(tried[i], word, false) == lines[i] && seen.insert(word.parts).second) {
        phrases_[opcode].push_back(std::move(tried[i]));
      }
    }
  }
}

InverseOracle::OpcodeKey InverseOracle::opcode_of(const Word& word) const {
  // A format within another comes behind it.
  for (auto format = formats_.rbegin(); format != formats_.rend(); ++format) {
    if (format->pattern.matches(word)) return {&*format, format->opcode.get(word)};
  }
  return {};
}

std::vector<Answer> InverseOracle::ask(std::span<const Word> words, Wave wave) {
  std::vector<std::string> lines;
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto found = phrases_.find(opcode_of(words[i]));
    if (found == phrases_.end()) continue;
    const auto first = std::ssize(lines);
    for (const Phrase& phrase : found->second) {
      for (const bool with_lit : {false, true}) {
        std::string line = line_of(phrase, words[i], with_lit);
        if (std::count(lines.begin() + first, lines.end(), line) == 0)
          lines.push_back(std::move(line));
      }
    }
    owners.resize(lines.size(), i);
  }
  std::vector<Assembled> made = llvm_.assemble(lines, wave);
  std::vector<Answer> answers(words.size());
  for (std::size_t i = 0; i < made.size(); ++i) {
    const unsigned size = made[i].answer.size;
    // It prints `v_nop_e64` without the suffix that chose the encoding.
    if (size != 0 && lines[i].ends_with("_e64")) made[i].answer.text = lines[i];
    if (answers[owners[i]].size == 0 && std::memcmp(&made[i].word, &words[owners[i]], size) == 0)
      answers[owners[i]] = std::move(made[i].answer);
  }
  return answers;
}

}  // namespace unkern::gcn::learn
