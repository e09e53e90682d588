#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "tools/learn/nvidia/oracle.h"

namespace unkern::learn {

/// Pools the small questions of many threads into large ones for an oracle that is slow to start.
/// That lets each form be learned by plain sequential code.
class BatchingOracle : public Oracle {
 public:
  BatchingOracle(Oracle& oracle, unsigned workers);

  std::vector<Answer> ask(std::span<const Word> words) override;

  std::uint64_t words_asked() const { return words_asked_; }

 private:
  struct Question {
    std::span<const Word> words;
    std::promise<std::vector<Answer>> answers;
  };

  std::vector<Question> next_batch(const std::stop_token& stop, std::size_t least_words);
  void answer(std::vector<Question>& batch);

  Oracle& oracle_;
  std::size_t worker_count_;
  std::atomic<std::uint64_t> words_asked_ = 0;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Question> waiting_;
  std::size_t words_waiting_ = 0;
  std::vector<std::jthread> workers_;  // last, so that they stop first
};

}  // namespace unkern::learn
