// Parallel loops. They run on the pool that the calling thread has entered, or else on that thread alone.
#pragma once

#include <cstdint>

namespace onnxrun {

// Refers to a callable that outlives the call, without allocating.
template <class... Args>
class Callback {
 public:
  template <class F>
  Callback(const F& function)
      : function_(&function),
        call_([](const void* erased, Args... args) { (*static_cast<const F*>(erased))(args...); }) {}

  void operator()(Args... args) const { call_(function_, args...); }

 private:
  const void* function_;
  void (*call_)(const void*, Args...);
};

// The size of the current pool: the same when a kernel is prepared and when it runs.
int thread_count();
bool in_parallel_loop();

// Calls `task(index, worker)` for each index below `count`, handing them out in order as threads come free.
// `worker` is below thread_count() and is not shared by two tasks at once, so it can pick a scratch buffer;
// results must not depend on it. A loop inside a loop runs on its own thread as worker 0. An exception
// reaches the caller.
void parallel_for(int64_t count, Callback<int64_t, int> task);

// Calls `task(begin, end)` on ranges that cover `count` items, each costing about `cost` elements of simple
// work. Little work stays on one thread.
void parallel_ranges(int64_t count, int64_t cost, Callback<int64_t, int64_t> task);

}  // namespace onnxrun
