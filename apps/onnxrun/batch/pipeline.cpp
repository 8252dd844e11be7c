#include "batch/pipeline.h"

#include <map>
#include <thread>

#include "process/process.h"

namespace onnxrun::cli {

void run_pipeline(ItemQueue& queue, int64_t jobs, const std::function<void(Outcome&)>& work,
                  const std::function<void(Outcome&)>& deliver) {
  // Taking may wait for a script, which in turn waits for a delivery, so the two have a lock each.
  std::mutex taking;
  int64_t taken = 0;
  std::mutex delivering;
  std::condition_variable progressed;
  int64_t delivered = 0;
  std::map<int64_t, Outcome> waiting;

  const auto await_deliveries = [&](int64_t count) {
    std::unique_lock lock(delivering);
    progressed.wait(lock, [&] { return delivered >= count; });
  };
  const auto do_next = [&] {
    std::unique_lock lock(taking);
    await_deliveries(taken - 4 * jobs);
    std::optional<Item> item;
    try {
      item = queue.next();
    } catch (const Error&) {
      await_deliveries(taken);
      throw;
    }
    if (!item) return false;
    const int64_t turn = taken++;
    lock.unlock();

    Outcome outcome{std::move(*item)};
    if (outcome.item.reads_a_result) await_deliveries(turn);
    work(outcome);

    lock = std::unique_lock(delivering);
    waiting.emplace(turn, std::move(outcome));
    try {
      for (; waiting.contains(delivered); waiting.erase(delivered++)) deliver(waiting.at(delivered));
    } catch (...) {
      exit_with_current_error();  // with the lock held, so that nothing more is delivered
    }
    progressed.notify_all();
    return true;
  };
  const auto do_all = [&] {
    try {
      while (do_next()) continue;
    } catch (...) {
      exit_with_current_error();
    }
  };
  std::vector<std::jthread> helpers;
  for (int64_t job = 1; job < jobs; ++job) helpers.emplace_back(do_all);
  do_all();
}

void RunGate::pass(size_t bytes, const std::function<void()>& run) {
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [&] { return running_ == 0 || (running_ < slots_ && used_ + bytes <= memory_); });
  ++running_;
  used_ += bytes;
  lock.unlock();

  std::exception_ptr failure;
  try {
    run();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  --running_;
  used_ -= bytes;
  freed_.notify_all();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace onnxrun::cli
