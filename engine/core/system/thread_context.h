// What a thread is working for. Each part has a scope that sets it, and workers take on all of their
// caller's.
#pragma once

#include <cstdint>

namespace onnxrun {

struct ThreadContext {
  int threads = 0;  // 0 outside any ThreadPool::Scope
  const class Deadline* deadline = nullptr;
  class Cancellation* cancellation = nullptr;
  class TextStore* texts = nullptr;
  int64_t most_tasks = 1;  // in one parallel loop, since an observer last asked
};

inline ThreadContext& thread_context() {
  static thread_local constinit ThreadContext context;
  return context;
}

}  // namespace onnxrun
