#include "support/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "helpers/files.h"
#include "support/fail.h"

namespace unkern::test {

TEST(OrderedLoop, ConsumesInOrderAndRunsAheadOnlyAsFarAsItHasSlots) {
  for (const unsigned threads : {1, 2, 7}) {
    const OrderedLoop loop(2000, threads);
    std::vector<std::size_t> results(loop.slots());
    std::atomic<std::size_t> consumed = 0;
    loop.run(
        [&](std::size_t task, std::size_t worker, std::size_t slot) {
          if (task % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
          EXPECT_LT(worker, loop.workers());
          EXPECT_LT(task, consumed + loop.slots());
          results[slot] = task * task;
        },
        [&](std::size_t task, std::size_t slot) {
          EXPECT_EQ(task, consumed++);
          EXPECT_EQ(results[slot], task * task);
        });
    EXPECT_EQ(consumed, 2000U);
  }
}

TEST(OrderedLoop, AFailureOnEitherSideStopsIt) {
  const OrderedLoop loop(1000, 4);
  std::atomic<std::size_t> calls = 0;
  const auto count = [&](auto...) { ++calls; };
  const auto fail_at_50 = [](std::size_t task, auto...) {
    if (task == 50) fail("fifty");
  };
  EXPECT_EQ(error_of([&] { loop.run(fail_at_50, count); }), "fifty");
  EXPECT_EQ(calls.exchange(0), 50U);
  EXPECT_EQ(error_of([&] { loop.run(count, fail_at_50); }), "fifty");
  EXPECT_LE(calls, 50 + loop.slots());
}

}  // namespace unkern::test
