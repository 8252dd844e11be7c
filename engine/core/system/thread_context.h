// What a thread is working for. Each part has a scope that sets it, and workers take on all of their
// caller's.
#pragma once

namespace onnxrun {

struct ThreadContext {
  int threads = 0;  // 0 outside any ThreadPool::Scope
  const class Deadline* deadline = nullptr;
  class Cancellation* cancellation = nullptr;
  class TextStore* texts = nullptr;
};

inline ThreadContext& thread_context() {
  static thread_local constinit ThreadContext context;
  return context;
}

}  // namespace onnxrun
