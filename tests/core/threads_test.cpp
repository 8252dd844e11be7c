#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "core/error.h"
#include "core/system/cancellation.h"
#include "core/system/deadline.h"
#include "core/system/thread_pool.h"

namespace onnxrun {
namespace {

void expect_each_index_once(int64_t count) {
  std::vector<int> visits(count);
  std::vector<std::atomic<int>> busy(thread_count());
  parallel_for(count, [&](int64_t index, int worker) {
    EXPECT_EQ(++busy.at(worker), 1);
    ++visits[index];
    --busy[worker];
  });
  EXPECT_EQ(std::ranges::count(visits, 1), count);
}

TEST(Threads, EachIndexRunsOnceOnAWorkerOfItsOwn) {
  const ThreadPool pool(4);
  const ThreadPool::Scope scope(pool);
  for (int64_t count = 0; count < 300; ++count) expect_each_index_once(count);
}

TEST(Threads, RangesCoverEveryItem) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  std::vector<int> visits(100'003);
  parallel_ranges(std::ssize(visits), 7, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
}

TEST(Threads, LoopsNestAndCallersShareAPool) {
  const ThreadPool pool(2);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      const ThreadPool::Scope scope(pool);
      for (int round = 0; round < 50; ++round)
        parallel_for(4, [](int64_t, int) { expect_each_index_once(9); });
    });
  }
}

TEST(Threads, AFailureReachesTheCallerAndThePoolGoesOn) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  EXPECT_THROW(parallel_for(100, [](int64_t index, int) { require(index != 57, "no"); }), Error);
  expect_each_index_once(100);
}

TEST(Threads, TwoCallersEachHaveAWorkerAtOnce) {
  const ThreadPool pool(4);
  std::latch all_four(4);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 2; ++caller) {
    callers.emplace_back([&] {
      const ThreadPool::Scope scope(pool);
      parallel_for(2, [&](int64_t, int) { all_four.arrive_and_wait(); });
    });
  }
}

TEST(Threads, CancellationReachesAWorker) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  std::atomic<bool> flag = false;
  const std::function<bool()> never_asked;
  const Cancellation cancellation(&flag, never_asked);
  std::latch both(2);
  const auto task = [&](int64_t, int worker) {
    both.arrive_and_wait();
    flag = true;
    EXPECT_THROW(check_deadline(), Error) << worker;
  };
  EXPECT_THROW(parallel_for(2, task), Error);
}

}  // namespace
}  // namespace onnxrun
