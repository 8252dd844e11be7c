#include "core/system/worker.h"

#include <sched.h>

#include <chrono>
#include <exception>
#include <thread>

namespace onnxrun {
namespace {

// A turn only counts up, so a worker that wakes too late for an offer still sees a change, and spins for the
// next one.
enum Phase : uint32_t { Idle, Offered, Working, kPhases = 4 };

uint32_t next_idle(uint32_t turn) { return turn - turn % kPhases + kPhases; }

// Long enough to bridge the gap between two steps, short enough not to matter to other processes.
constexpr auto kSpinTime = std::chrono::microseconds(150);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

void wait_for_change(const std::atomic<uint32_t>& word, uint32_t seen) {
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

}  // namespace

bool Worker::try_hire(const Job& job, int seat, int team) {
  if (is_hired_.load(std::memory_order_relaxed) || is_hired_.exchange(true, std::memory_order_acquire))
    return false;
  try {
    if (!has_thread_) std::thread([this] { serve(); }).detach();
  } catch (const std::exception&) {
    return false;  // it stays hired, and fewer threads do the same work
  }
  has_thread_ = true;
  job_ = &job;
  seat_ = seat;
  team_.store(team, std::memory_order_relaxed);
  callers_core_.store(sched_getcpu(), std::memory_order_relaxed);
  turn_ += Offered;
  turn_.notify_all();
  return true;
}

void Worker::dismiss() {
  uint32_t turn = turn_;
  if (turn % kPhases == Offered) turn_.compare_exchange_strong(turn, next_idle(turn));
  if (turn % kPhases == Working) wait_for_change(turn_, turn);
  is_hired_.store(false, std::memory_order_release);
}

void Worker::forget() {
  if (!has_thread_ && !is_hired_) return;  // and its page stays shared
  has_thread_ = false;
  turn_ = Idle;
  is_hired_ = false;
}

void Worker::serve() {
  for (;;) {
    leave_core(callers_core_.load(std::memory_order_relaxed), team_.load(std::memory_order_relaxed));
    uint32_t turn = turn_;
    if (turn % kPhases != Offered) {
      wait_for_change(turn_, turn);
    } else if (turn_.compare_exchange_strong(turn, turn - Offered + Working)) {
      (*job_)(seat_);
      turn_ = next_idle(turn);
      turn_.notify_all();
    }
  }
}

}  // namespace onnxrun
