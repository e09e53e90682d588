#include "tools/learn/nvidia/batching_oracle.h"

#include <algorithm>
#include <chrono>

namespace unkern::learn {
namespace {

// Starting nvdisasm costs as much as this many words, so fewer are not worth a second process.
constexpr std::size_t kWorthAProcess = 15'000;
constexpr std::size_t kLargestBatch = 200'000;
// Threads that were answered together come back at about the same time.
constexpr std::chrono::milliseconds kLull{15};

}  // namespace

BatchingOracle::BatchingOracle(Oracle& oracle, unsigned workers)
    : oracle_(oracle), worker_count_(workers) {
  for (unsigned i = 0; i < workers; ++i) {
    workers_.emplace_back([this, i](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::vector<Question> batch = next_batch(stop, i == 0 ? 1 : kWorthAProcess);
        if (!batch.empty()) answer(batch);
      }
    });
  }
}

std::vector<Answer> BatchingOracle::ask(std::span<const Word> words) {
  std::vector<std::future<std::vector<Answer>>> parts;
  std::unique_lock lock(mutex_);
  for (std::size_t at = 0; at < words.size(); at += kWorthAProcess) {
    const auto part = words.subspan(at, std::min(kWorthAProcess, words.size() - at));
    parts.push_back(waiting_.emplace_back(Question{part, {}}).answers.get_future());
  }
  words_waiting_ += words.size();
  lock.unlock();
  arrived_.notify_all();

  for (const auto& part : parts) part.wait();  // so that no error leaves while `words` is in use
  std::vector<Answer> answers;
  for (auto& part : parts) std::ranges::move(part.get(), std::back_inserter(answers));
  return answers;
}

std::vector<BatchingOracle::Question> BatchingOracle::next_batch(const std::stop_token& stop,
                                                                 std::size_t least_words) {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, stop, [&] { return words_waiting_ >= least_words; });
  for (std::size_t before = 0; before != words_waiting_ && words_waiting_ < kLargestBatch;) {
    before = words_waiting_;
    arrived_.wait_for(lock, stop, kLull, [] { return false; });
  }
  const std::size_t share =
      std::clamp(words_waiting_ / worker_count_, 2 * kWorthAProcess, kLargestBatch);
  std::vector<Question> batch;
  for (std::size_t taken = 0; taken < share && !waiting_.empty(); waiting_.pop_front()) {
    taken += waiting_.front().words.size();
    words_waiting_ -= waiting_.front().words.size();
    batch.push_back(std::move(waiting_.front()));
  }
  return batch;
}

void BatchingOracle::answer(std::vector<Question>& batch) {
  std::vector<Word> words;
  for (const Question& question : batch) {
    words.insert(words.end(), question.words.begin(), question.words.end());
  }
  std::vector<Answer> answers;
  try {
    answers = oracle_.ask(words);
  } catch (...) {
    for (Question& question : batch) question.answers.set_exception(std::current_exception());
    return;
  }
  words_asked_ += words.size();
  auto next = std::make_move_iterator(answers.begin());
  for (Question& question : batch) {
    const auto first = next;
    next += std::ssize(question.words);
    question.answers.set_value({first, next});
  }
}

}  // namespace unkern::learn
