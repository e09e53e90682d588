#include "tools/learn/nvidia/shrink.h"

namespace unkern::learn {

// Round trips cost more than words do, so each step asks about all the words and units at once:
// first which units can go singly, then how many of those can go together.
void shrink(std::vector<Word>& words, Word base, std::span<const Word> units,
            const isa::Table& table, AnswerCache& cache) {
  std::vector<Word*> open;
  open.reserve(words.size());
  for (Word& word : words) open.push_back(&word);

  while (!open.empty()) {
    std::vector<Word> questions;
    for (const Word* word : open) {
      for (const Word unit : units) questions.push_back(isa::blend(*word, unit, base));
    }
    cache.ask(questions);

    questions.clear();
    std::vector<std::vector<Word>> paths;
    for (const Word* word : open) {
      std::vector<Word>& path = paths.emplace_back(1, *word);
      for (const Word unit : units) {
        const Word without = isa::blend(*word, unit, base);
        if (without == *word || !cache.contradicts(table, without)) continue;
        path.push_back(isa::blend(path.back(), unit, base));
        questions.push_back(path.back());
      }
    }
    cache.ask(questions);

    std::vector<Word*> still_open;
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Word goal = paths[i].back();
      while (!cache.contradicts(table, paths[i].back())) paths[i].pop_back();
      *open[i] = paths[i].back();
      if (*open[i] != goal) still_open.push_back(open[i]);
    }
    open = std::move(still_open);
  }
}

}  // namespace unkern::learn
