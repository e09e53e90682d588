// Thousands of forms are learned at once, each by a coroutine that reads as if it had the oracle to
// itself. Their questions are pooled, since starting LLVM takes as long as 10,000 answers.
#pragma once

#include <coroutine>
#include <optional>
#include <utility>

#include "target/amdgpu/gcn/formats.h"
#include "tools/learn/amdgpu/llvm.h"

namespace unkern::gcn::learn {

/// A coroutine that starts when it is awaited.
template <typename T>
class [[nodiscard]] Task {
 public:
  struct promise_type {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void return_value(T value) { result = std::move(value); }
    void unhandled_exception() { throw; }

    std::optional<T> result;
    std::coroutine_handle<> caller = std::noop_coroutine();
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return *std::move(handle_.promise().result); }

  std::coroutine_handle<> handle() const { return handle_; }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

inline constexpr Word kNoInstruction{{0xffffffff}};

/// `word`, or no instruction if it is one that crashes LLVM.
inline Word harmless(const Format& format, const Word& word) {
  return matches_any(format.reserved, word) ? kNoInstruction : word;
}

class QueryPool {
 public:
  QueryPool(Oracle& oracle, Wave wave) : oracle_(oracle), wave_(wave) {}

  struct Question {
    QueryPool& pool;
    std::size_t first;
    std::size_t count;

    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> asker) const { pool.waiting_.push_back(asker); }
    std::vector<ParsedText> await_resume() const {
      const auto answers = std::span(pool.answers_).subspan(first, count);
      return std::vector<ParsedText>(answers.begin(), answers.end());
    }
  };

  /// To be awaited at once. With no words, that lets the others go on for a round.
  Question ask(const Format& format, std::span<const Word> words) {
    for (const Word& word : words) questions_.push_back(harmless(format, word));
    return {*this, questions_.size() - words.size(), words.size()};
  }

  /// It starts in the next round. What it returns is dropped.
  void spawn(Task<bool> task) { waiting_.push_back(tasks_.emplace_back(std::move(task)).handle()); }

  const Oracle& oracle() const { return oracle_; }

  /// Until every task has ended.
  void run() {
    while (!waiting_.empty()) {
      answers_ = oracle_.ask(std::exchange(questions_, {}), wave_);
      for (const std::coroutine_handle<> asker : std::exchange(waiting_, {})) asker.resume();
    }
    tasks_.clear();
  }

 private:
  Oracle& oracle_;
  Wave wave_;
  std::vector<Task<bool>> tasks_;
  std::vector<std::coroutine_handle<>> waiting_;
  std::vector<Word> questions_;
  std::vector<Answer> answers_;
};

}  // namespace unkern::gcn::learn
