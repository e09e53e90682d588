#include "tools/learn/nvidia/answer_cache.h"

#include <algorithm>

#include "target/nvidia/isa/decoder.h"

namespace unkern::learn {

void AnswerCache::ask(std::vector<Word> words, std::optional<Word> echoed) {
  std::erase_if(words, [&](Word word) { return entries_.contains(word); });
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  if (echoed && echoes_.contains(*echoed)) echoed.reset();
  if (echoed) words.insert(words.begin(), 2, *echoed);

  std::vector<Answer> answers = oracle_->ask(words);
  if (echoed) echoes_[*echoed] = {answers[0], answers[1]};
  for (std::size_t i = 0; i < words.size(); ++i) note(words[i], std::move(answers[i]));
}

bool AnswerCache::contradicts(const isa::Table& table, Word word) const {
  const Answer& answer = (*this)[word];
  return isa::vendor_text(table, word, answer.address) != answer.text;
}

std::vector<Word> AnswerCache::contradictions(const isa::Table& table) const {
  std::vector<Word> words;
  for (const auto& [word, answer] : entries_) {
    if (contradicts(table, word)) words.push_back(word);
  }
  return words;
}

AnswerCache AnswerCache::split_off(Word bit) {
  AnswerCache other(*oracle_);
  other.echoes_ = echoes_;
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const auto current = entry++;
    if ((current->first & bit) != 0) other.entries_.insert(entries_.extract(current));
  }
  return other;
}

}  // namespace unkern::learn
