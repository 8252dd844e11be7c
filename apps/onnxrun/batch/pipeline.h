// Works on several items at once, and delivers them in their order.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>

#include "batch/queue.h"
#include "toolkit/save/gathering.h"

namespace onnxrun::cli {

struct Outcome {
  Item item;  // with a problem if it failed
  Findings findings;
  Contribution contribution;      // to its videos
  std::vector<OutputFile> files;  // written, and not yet committed
  std::exception_ptr fatal;       // ends the batch when its turn comes
};

// Each of `jobs` threads calls `work` on item after item. `deliver` is called by one thread at a time, and
// its failure ends the process. Few finished items wait for a slow one, so memory is bounded.
void run_pipeline(ItemQueue& queue, int64_t jobs, const std::function<void(Outcome&)>& work,
                  const std::function<void(Outcome&)>& deliver);

// Lets runs go ahead as long as they have both a free slot and the memory. One alone always may.
class RunGate {
 public:
  RunGate(int64_t slots, size_t memory) : slots_(slots), memory_(memory) {}

  int64_t slots() const { return slots_; }
  void pass(size_t bytes, const std::function<void()>& run);

 private:
  const int64_t slots_;
  const size_t memory_;
  std::mutex mutex_;
  std::condition_variable freed_;
  int64_t running_ = 0;
  size_t used_ = 0;
};

}  // namespace onnxrun::cli
