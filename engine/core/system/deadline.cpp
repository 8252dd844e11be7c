#include "core/system/deadline.h"

#include <chrono>

#include "core/error.h"

namespace onnxrun {
namespace {

thread_local const Deadline* current = nullptr;

}  // namespace

Deadline::Deadline(double seconds) : seconds_(seconds), start_(now()), previous_(current) {
  if (seconds > 0) current = this;
}

Deadline::~Deadline() { current = previous_; }

void check_deadline() {
  if (current != nullptr && now() - current->start_ > current->seconds_) {
    fail(Fault::Run, "the run timed out after {} s; raise --timeout to allow more", current->seconds_);
  }
}

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace onnxrun
