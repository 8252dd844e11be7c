// The threads that serve parallel loops.
#pragma once

#include <memory>

#include "core/system/threads.h"

namespace onnxrun {

// Workers spin briefly and then sleep, and a loop never waits for a worker that has not taken a task, so a
// pool stays quick on a machine that is busy with other things. While it serves one caller, others work
// alone.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  class Workers;

  // Makes `pool` the calling thread's pool for as long as this lives.
  class Scope {
   public:
    explicit Scope(const ThreadPool& pool);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Workers* previous_;
  };

 private:
  std::unique_ptr<Workers> workers_;
};

}  // namespace onnxrun
