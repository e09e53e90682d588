#include "tools/learn/amdgpu/query_pool.h"

namespace unkern::gcn::learn {

Word harmless(const Format& format, const Word& word) {
  return matches_any(format.reserved, word) ? kNoInstruction : word;
}

std::vector<ParsedText> QueryPool::Question::await_resume() const {
  const auto answers = std::span(pool_.answers_).subspan(first_, count_);
  return std::vector<ParsedText>(answers.begin(), answers.end());
}

QueryPool::Question QueryPool::ask(const Format& format, std::span<const Word> words) {
  for (const Word& word : words) questions_.push_back(harmless(format, word));
  return {*this, questions_.size() - words.size(), words.size()};
}

void QueryPool::spawn(Task<bool> task) {
  waiting_.push_back(task.handle());
  tasks_.push_back(std::move(task));
}

void QueryPool::run() {
  while (!waiting_.empty()) {
    answers_ = oracle_.ask(std::exchange(questions_, {}), wave_);
    for (const std::coroutine_handle<> asker : std::exchange(waiting_, {})) asker.resume();
  }
  tasks_.clear();
}

}  // namespace unkern::gcn::learn
