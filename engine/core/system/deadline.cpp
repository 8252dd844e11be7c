#include "core/system/deadline.h"

#include <chrono>

#include "core/error.h"
#include "core/system/cancellation.h"
#include "core/system/thread_context.h"

namespace onnxrun {

Deadline::Deadline(double seconds)
    : seconds_(seconds), start_(seconds > 0 ? now() : 0), previous_(thread_context().deadline) {
  if (seconds > 0) thread_context().deadline = this;
}

Deadline::~Deadline() { thread_context().deadline = previous_; }

void check_deadline() {
  const ThreadContext& context = thread_context();
  if (context.cancellation != nullptr) context.cancellation->check();
  if (const Deadline* deadline = context.deadline; deadline && now() - deadline->start_ > deadline->seconds_)
    fail(Fault::Run, Cure{"timeout"}, "the run timed out after {} s", deadline->seconds_);
}

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace onnxrun
