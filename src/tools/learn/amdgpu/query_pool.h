// Thousands of forms are learned at once, each by a coroutine that reads as if it had the oracle to
// itself. Their questions are pooled, since starting LLVM takes as long as 10,000 answers.
#pragma once

#include <coroutine>
#include <exception>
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

class QueryPool {
 public:
  QueryPool(Oracle& oracle, Wave wave) : oracle_(oracle), wave_(wave) {}

  class Question {
   public:
    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> asker) { pool_.waiting_.push_back(asker); }
    std::vector<ParsedText> await_resume() const;

   private:
    friend QueryPool;
    Question(QueryPool& pool, std::size_t first, std::size_t count)
        : pool_(pool), first_(first), count_(count) {}

    QueryPool& pool_;
    std::size_t first_;
    std::size_t count_;
  };

  /// To be awaited at once. With no words, that lets the others go on for a round.
  Question ask(const Format& format, std::span<const Word> words);

  /// It starts in the next round. What it returns is dropped.
  void spawn(Task<bool> task);

  const Oracle& oracle() const { return oracle_; }

  /// Until every task has ended.
  void run();

 private:
  Oracle& oracle_;
  Wave wave_;
  std::vector<Task<bool>> tasks_;
  std::vector<std::coroutine_handle<>> waiting_;
  std::vector<Word> questions_;
  std::vector<Answer> answers_;
};

inline constexpr Word kNoInstruction{{0xffffffff}};

/// `word`, or no instruction if it is one that crashes LLVM.
Word harmless(const Format& format, const Word& word);

}  // namespace unkern::gcn::learn
