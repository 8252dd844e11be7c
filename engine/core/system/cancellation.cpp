#include "core/system/cancellation.h"

#include <ctime>

#include "core/error.h"
#include "core/system/thread_context.h"

namespace onnxrun {
namespace {

constexpr int64_t kAskingPeriodMs = 100;

// Cheap enough to read after every task.
int64_t coarse_milliseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

}  // namespace

Cancellation::Cancellation(const std::atomic<bool>* flag, const std::function<bool()>& should_cancel)
    : flag_(flag),
      should_cancel_(should_cancel),
      last_asked_ms_(should_cancel ? coarse_milliseconds() : 0),
      previous_(thread_context().cancellation) {
  if (flag != nullptr || should_cancel) thread_context().cancellation = this;
}

Cancellation::~Cancellation() { thread_context().cancellation = previous_; }

void Cancellation::check() {
  if (should_cancel_ && !is_cancelled_ && std::this_thread::get_id() == caller_ &&
      coarse_milliseconds() - last_asked_ms_ >= kAskingPeriodMs) {
    is_cancelled_ = should_cancel_();
    last_asked_ms_ = coarse_milliseconds();
  }
  if (is_cancelled_ || (flag_ != nullptr && *flag_)) fail(Fault::Run, "the run was cancelled");
}

}  // namespace onnxrun
