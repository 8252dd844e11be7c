#include "core/system/threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "core/shape.h"
#include "core/system/deadline.h"
#include "core/system/thread_pool.h"

namespace onnxrun {
namespace {

thread_local ThreadPool::Workers* current_pool = nullptr;
thread_local bool inside_loop = false;

// Long enough to bridge the gap between two steps, short enough not to matter to other processes.
constexpr auto kSpinTime = std::chrono::microseconds(150);

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

void wait_for_change(const std::atomic<int32_t>& word, int32_t seen) {
  const auto give_up = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (word.load(std::memory_order_acquire) != seen) return;
      relax();
    }
  } while (std::chrono::steady_clock::now() < give_up);
  word.wait(seen);
}

// When no core is idle, Linux wakes a thread on its waker's core and is slow to move it, so the two take
// turns. This moves the calling thread off `core`, without pinning it, if there are cores for all `threads`.
void leave_core(int core, int threads) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  if (CPU_COUNT(&allowed) < threads) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

class LoopScope {
 public:
  LoopScope() : was_inside_(std::exchange(inside_loop, true)) {}
  ~LoopScope() { inside_loop = was_inside_; }

 private:
  bool was_inside_;
};

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(int size) : size_(size) {}

  ~Workers() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  int size() const { return size_; }

  // Returns false, having done nothing, if another caller has the pool.
  bool try_run(int64_t count, const Callback<int64_t, int>& task) {
    const std::unique_lock lock(caller_, std::try_to_lock);
    if (!lock) return false;
    if (threads_.empty()) start();

    callers_core_ = sched_getcpu();
    task_ = &task;
    count_ = count;
    next_ = 0;
    open_ = true;
    announce();
    take_tasks(0);
    open_ = false;
    for (int32_t helpers = 0; (helpers = helping_) != 0;) wait_for_change(helping_, helpers);

    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

 private:
  void start() {
    try {
      for (int worker = 1; worker < size_; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::system_error&) {
      return;  // fewer threads do the same work
    }
  }

  void announce() {
    ++loops_;
    loops_.notify_all();
  }

  void serve(int worker) {
    current_pool = this;
    for (int32_t seen = 0;; wait_for_change(loops_, seen)) {
      seen = loops_;
      if (stopping_) return;
      leave_core(callers_core_, size_);
      // Counted before looking, so the caller either waits for this thread or has closed the loop to it.
      ++helping_;
      if (open_) take_tasks(worker);
      if (--helping_ == 0) helping_.notify_one();
    }
  }

  void take_tasks(int worker) {
    const LoopScope scope;
    try {
      for (int64_t index = 0; (index = next_++) < count_;) {
        (*task_)(index, worker);
        check_deadline();
      }
    } catch (...) {
      next_ = count_;
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  const int size_;
  std::vector<std::thread> threads_;
  std::mutex caller_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;

  alignas(64) std::atomic<int32_t> loops_ = 0;
  std::atomic<bool> open_ = false;
  std::atomic<int> callers_core_ = -1;
  const Callback<int64_t, int>* task_ = nullptr;
  int64_t count_ = 0;
  alignas(64) std::atomic<int64_t> next_ = 0;
  alignas(64) std::atomic<int32_t> helping_ = 0;
};

ThreadPool::ThreadPool(int threads) : workers_(std::make_unique<Workers>(threads)) {}
ThreadPool::~ThreadPool() = default;

ThreadPool::Scope::Scope(const ThreadPool& pool)
    : previous_(std::exchange(current_pool, pool.workers_.get())) {}
ThreadPool::Scope::~Scope() { current_pool = previous_; }

int thread_count() { return current_pool != nullptr ? current_pool->size() : 1; }
bool in_parallel_loop() { return inside_loop; }

void parallel_for(int64_t count, Callback<int64_t, int> task) {
  if (count == 1) {
    task(0, 0);
    return;
  }
  if (count > 1 && !inside_loop && thread_count() > 1 && current_pool->try_run(count, task)) return;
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
