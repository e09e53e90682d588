#include "tools/learn/nvidia/discovery.h"

#include <algorithm>

#include "tools/learn/nvidia/short_opcodes.h"

namespace unkern::learn {
namespace {

// Some opcodes accept one random word in a hundred. Those that insist on a schedule of their own
// are not so choosy otherwise.
constexpr std::size_t kTriesPerSweep = 48;
constexpr int kSweeps = 3;
constexpr std::size_t kTriesPerOtherSchedule = 16;
constexpr std::size_t kLoansPerOpcode = 16;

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
    for (Word opcode = 0; opcode < isa::bit(isa::count_bits(opcode_bits)); ++opcode) {
      for (std::size_t i = 0; i < tries; ++i) {
        words.push_back(isa::blend(family_.blind_word(random_), opcode_bits,
                                   isa::deposit(opcode, opcode_bits)));
      }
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
        for (Word i = 0; i < isa::bit(isa::count_bits(family_.variant_bits)); ++i) {
          words.push_back(
              isa::blend(word, family_.variant_bits, isa::deposit(i, family_.variant_bits)));
        }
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
