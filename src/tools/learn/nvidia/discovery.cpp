#include "tools/learn/nvidia/discovery.h"

#include <algorithm>
#include <set>

#include "tools/learn/nvidia/survey.h"

namespace unkern::learn {
namespace {

// Some opcodes accept one random word in a hundred. Those that insist on a schedule of their own
// are not so choosy otherwise.
constexpr std::size_t kTriesPerSweep = 48;
constexpr int kSweeps = 3;
constexpr std::size_t kTriesPerOtherSchedule = 16;
constexpr std::size_t kLoansPerOpcode = 16;

// More would only slow down each check of a form.
constexpr std::size_t kMostWordsKept = 512;

struct OpcodeValue {
  const Discovery* discovery;
  std::set<isa::TokenKey> mnemonics;  // several, where one is an alias

  Word bits() const { return discovery->region.pattern.value; }
  bool is_like(const OpcodeValue& other) const {
    return std::ranges::find_first_of(mnemonics, other.mnemonics) != mnemonics.end();
  }
};

OpcodeValue value_of(const Discovery& discovery) {
  OpcodeValue value{&discovery};
  for (const auto& [word, answer] : discovery.cache.entries()) {
    const Sentence sentence = read_sentence(answer.text.value(), *discovery.region.family);
    const auto name = std::ranges::find(sentence, isa::TokenKind::kName, &isa::Token::kind);
    if (name != sentence.end()) value.mnemonics.insert(name->key);
  }
  return value;
}

// From the first of a prefix to its last: the run of bits at the bottom of the word, then downward.
std::vector<Word> in_order_of_reading(Word opcode_bits) {
  std::vector<Word> bits = isa::single_bits(opcode_bits);
  const auto upper = std::ranges::find_if(bits, [](Word bit) { return bit >= isa::bit(32); });
  std::reverse(upper, bits.end());
  return bits;
}

// The first bit that leads from one mnemonic to another, or else the first that varies. None if
// there is only one mnemonic.
Word bit_to_split_on(std::span<const OpcodeValue> values, Word varying) {
  if (std::ranges::all_of(values,
                          [&](const OpcodeValue& value) { return value.is_like(values[0]); }))
    return 0;
  const std::vector<Word> bits = in_order_of_reading(varying);
  for (const Word bit : bits) {
    for (const OpcodeValue& value : values) {
      const auto other =
          std::ranges::lower_bound(values, value.bits() ^ bit, {}, &OpcodeValue::bits);
      if (other != values.end() && other->bits() == (value.bits() ^ bit) && !other->is_like(value))
        return bit;
    }
  }
  return bits.front();
}

void join_values(std::span<OpcodeValue> values, Oracle& oracle, std::vector<Discovery>& joined) {
  Word varying = 0;
  for (const OpcodeValue& value : values) varying |= value.bits() ^ values[0].bits();
  if (const Word bit = varying != 0 ? bit_to_split_on(values, varying) : 0; bit != 0) {
    const auto upper =
        std::stable_partition(values.begin(), values.end(),
                              [&](const OpcodeValue& value) { return (value.bits() & bit) == 0; });
    join_values({values.begin(), upper}, oracle, joined);
    return join_values({upper, values.end()}, oracle, joined);
  }

  Region region = values[0].discovery->region;
  region.pattern = {region.pattern.mask & ~varying, region.pattern.value & ~varying};
  AnswerCache cache(oracle);
  for (const OpcodeValue& value : values) {
    std::size_t kept = 0;
    for (const auto& [word, answer] : value.discovery->cache.entries()) {
      if (kept++ * values.size() < kMostWordsKept) cache.note(word, answer);
    }
  }
  joined.push_back({region, std::move(cache)});
}

// In a 64-bit word an opcode is a prefix code: one with long operands leaves them some of the
// opcode bits, and so is found under many values. Those that print the same mnemonic are joined
// again.
std::vector<Discovery> join_short_opcodes(const std::vector<Discovery>& values, Oracle& oracle) {
  std::vector<OpcodeValue> named;
  for (const Discovery& discovery : values) named.push_back(value_of(discovery));
  std::vector<Discovery> joined;
  if (!named.empty()) join_values(named, oracle, joined);
  return joined;
}

class Search {
 public:
  Search(const Family& family, Oracle& oracle) : family_(family), oracle_(oracle) {}

  // Asks about those words whose opcodes have not been found yet.
  void try_words(std::vector<Word> words, Word schedule) {
    for (Word& word : words) word = isa::blend(schedule, family_.text_bits, word);
    std::erase_if(words, [&](Word word) { return found_.contains(family_.opcode_of(word)); });
    const std::vector<Answer> answers = oracle_.ask(words);
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (!answers[i].text) continue;
      const Word opcode_bits = family_.header.opcode_bits;
      const Region region{&family_, {opcode_bits, schedule | (words[i] & opcode_bits)}};
      const auto entry =
          found_.try_emplace(family_.opcode_of(words[i]), Discovery{region, AnswerCache(oracle_)});
      entry.first->second.cache.note(words[i], answers[i]);
    }
  }

  void sweep(std::size_t tries, Word schedule) {
    const Word opcode_bits = family_.header.opcode_bits;
    std::vector<Word> words;
    for (const Word opcode : values_under(opcode_bits)) {
      for (std::size_t i = 0; i < tries; ++i)
        words.push_back(isa::blend(family_.blind_word(random_), opcode_bits, opcode));
    }
    try_words(std::move(words), schedule);
  }

  // The variants of an operation take the same modifiers, so what is legal in one often is in
  // another.
  std::vector<Word> words_of_relatives() const {
    std::vector<Word> words;
    for (const auto& [opcode, discovery] : found_) {
      std::size_t lent = 0;
      for (const auto& [word, answer] : discovery.cache.entries()) {
        if (++lent > kLoansPerOpcode) break;
        for (const Word variant : values_under(family_.variant_bits))
          words.push_back(isa::blend(word, family_.variant_bits, variant));
      }
    }
    return words;
  }

  std::vector<Discovery> finish() && {
    std::vector<Discovery> discoveries;
    for (auto& [opcode, discovery] : found_) discoveries.push_back(std::move(discovery));
    return family_.has_short_opcodes ? join_short_opcodes(discoveries, oracle_)
                                     : std::move(discoveries);
  }

 private:
  const Family& family_;
  Oracle& oracle_;
  Random random_{0};
  std::map<std::uint32_t, Discovery> found_;
};

}  // namespace

std::vector<Discovery> discover_opcodes(const Family& family, Oracle& oracle,
                                        std::vector<Word> hints) {
  Search search(family, oracle);
  const Word usual = family.schedules.front();
  search.try_words(std::move(hints), usual);
  for (int i = 0; i < kSweeps; ++i) {
    search.sweep(kTriesPerSweep, usual);
    search.try_words(search.words_of_relatives(), usual);
  }
  for (const Word schedule : std::span(family.schedules).subspan(1)) {
    search.sweep(kTriesPerOtherSchedule, schedule);
  }
  return std::move(search).finish();
}

}  // namespace unkern::learn
