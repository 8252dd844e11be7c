#include "core/system/threads.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <utility>

#include "core/limits.h"
#include "core/shape.h"
#include "core/system/account.h"
#include "core/system/deadline.h"
#include "core/system/machine.h"
#include "core/system/thread_context.h"
#include "core/system/thread_pool.h"
#include "core/system/worker.h"

namespace onnxrun {
namespace {

constinit std::array<Worker, limits::kThreads> workers;
std::atomic<int> callers = 0;  // the threads that are inside a ThreadPool::Scope
thread_local bool inside_loop = false;

void forget_other_threads() {
  for (Worker& worker : workers) worker.forget();
  callers = thread_context().threads != 0 ? 1 : 0;
}
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, forget_other_threads);

class LoopScope {
 public:
  LoopScope() : was_inside_(std::exchange(inside_loop, true)) {}
  ~LoopScope() { inside_loop = was_inside_; }

 private:
  bool was_inside_;
};

class Loop {
 public:
  Loop(int64_t count, const Callback<int64_t, int>& task) : count_(count), task_(task) {}

  void run() {
    const auto help = [this, context = thread_context(), &account = Account::current()](int seat) {
      const Account::Scope charging(account);
      thread_context() = context;
      take_tasks(seat);
      thread_context() = {};
    };
    const Worker::Job job(help);
    Worker* hired = hire(job);
    take_tasks(0);
    while (hired != nullptr) std::exchange(hired, hired->next_hired)->dismiss();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // Each caller has a core of its own, so only the cores that remain get workers. The first ones are
  // preferred, which keeps those awake and lets the others sleep.
  Worker* hire(const Worker::Job& job) const {
    const int team = thread_count();
    const int cores = std::min(std::max(team, available_cores()), limits::kThreads);
    const int spare_cores = cores - callers.load(std::memory_order_relaxed);
    const int64_t seats = std::min<int64_t>(team, count_);
    Worker* hired = nullptr;
    for (int index = 0, seat = 1; index < spare_cores && seat < seats; ++index) {
      if (!workers[index].try_hire(job, seat, team)) continue;
      workers[index].next_hired = std::exchange(hired, &workers[index]);
      ++seat;
    }
    return hired;
  }

  void take_tasks(int seat) {
    const LoopScope scope;
    try {
      for (int64_t index = 0; (index = next_.fetch_add(1, std::memory_order_relaxed)) < count_;) {
        task_(index, seat);
        check_deadline();
      }
    } catch (...) {
      next_ = count_;
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  const int64_t count_;
  const Callback<int64_t, int>& task_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
  alignas(64) std::atomic<int64_t> next_ = 0;
};

}  // namespace

ThreadPool::Scope::Scope(const ThreadPool& pool)
    : previous_(std::exchange(thread_context().threads, std::max(pool.threads_, 1))) {
  if (previous_ == 0) ++callers;
}

ThreadPool::Scope::~Scope() {
  thread_context().threads = previous_;
  if (previous_ == 0) --callers;
}

int thread_count() { return std::max(thread_context().threads, 1); }
bool in_parallel_loop() { return inside_loop; }

void parallel_for(int64_t count, Callback<int64_t, int> task) {
  if (count == 1) return task(0, 0);
  if (count > 1 && !inside_loop && thread_count() > 1) {
    thread_context().most_tasks = std::max(thread_context().most_tasks, count);
    return Loop(count, task).run();
  }
  const LoopScope scope;
  for (int64_t index = 0; index < count; ++index) {
    task(index, 0);
    check_deadline();
  }
}

void parallel_ranges(int64_t count, int64_t cost, Callback<int64_t, int64_t> task) {
  constexpr int64_t kLeastWork = 16'384;
  constexpr int64_t kRangesPerThread = 8;
  if (count <= 0) return;
  const int64_t most_ranges = thread_count() == 1 ? 1 : kRangesPerThread * thread_count();
  const int64_t size =
      std::max(ceil_div(kLeastWork, std::max<int64_t>(cost, 1)), ceil_div(count, most_ranges));
  parallel_for(ceil_div(count, size),
               [&](int64_t index, int) { task(index * size, std::min(count, (index + 1) * size)); });
}

}  // namespace onnxrun
