// Ending a run from outside.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace onnxrun {

// For as long as this lives, check_deadline fails once `flag` is set or `should_cancel` has said so. Either
// may be absent. The function is asked only now and then, and only on the thread that made this.
class Cancellation {
 public:
  Cancellation(const std::atomic<bool>* flag, const std::function<bool()>& should_cancel);
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation();

  void check();

 private:
  const std::atomic<bool>* flag_;
  const std::function<bool()>& should_cancel_;
  const std::thread::id caller_ = std::this_thread::get_id();
  int64_t last_asked_ms_;
  std::atomic<bool> is_cancelled_ = false;
  Cancellation* previous_;
};

}  // namespace onnxrun
