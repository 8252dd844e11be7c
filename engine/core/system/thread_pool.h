// The threads that serve parallel loops.
#pragma once

#include "core/system/threads.h"

namespace onnxrun {

// A share of the process's one set of workers: up to `threads` threads for each loop, its caller among them.
// Several callers' loops run at once, each with the workers that it can use and that are free. A loop never
// waits for a worker that has not started on it, so it stays quick on a machine that is busy with other
// things.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) : threads_(threads) {}

  // Makes `pool` the calling thread's pool for as long as this lives.
  class Scope {
   public:
    explicit Scope(const ThreadPool& pool);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    int previous_;
  };

 private:
  int threads_;
};

}  // namespace onnxrun
