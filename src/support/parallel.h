#pragma once

#include <cstddef>
#include <functional>

namespace unkern {

/// The number of processors that this process may run on.
unsigned available_threads();

/// Runs `count` tasks on several threads and hands on their results in order, with only a few
/// results alive at a time.
///
/// The caller keeps an array of `workers()` states, for what a thread reuses between tasks, and
/// one of `slots()` results. A slot is used again once its result has been consumed.
class OrderedLoop {
 public:
  using Produce = std::function<void(std::size_t task, std::size_t worker, std::size_t slot)>;
  using Consume = std::function<void(std::size_t task, std::size_t slot)>;

  /// Zero threads means all that are available.
  OrderedLoop(std::size_t count, unsigned threads);

  std::size_t workers() const { return workers_; }
  std::size_t slots() const { return 2 * workers_ + kSpareSlots; }

  /// `produce` runs concurrently; `consume` for one task at a time, in order. The first exception
  /// from either stops the loop and is thrown again here.
  void run(const Produce& produce, const Consume& consume) const;

 private:
  // How far the other workers may run ahead of one slow task.
  static constexpr std::size_t kSpareSlots = 16;

  std::size_t count_;
  std::size_t workers_;
};

}  // namespace unkern
