// A thread that callers hire for one parallel loop at a time.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/system/threads.h"

namespace onnxrun {

// It starts when it is first hired and never ends. Between jobs it spins briefly, and then sleeps.
class alignas(128) Worker {
 public:
  using Job = Callback<int>;

  // Offers it `job(seat)`, unless another caller has it. `team` is the most threads that may work on the job.
  bool try_hire(const Job& job, int seat, int team);

  // Takes the offer back or, if it was taken up, waits for the job to return.
  void dismiss();

  // In the child of a fork, which has no such thread.
  void forget();

  Worker* next_hired = nullptr;  // for the list that its hirer keeps

 private:
  void serve();

  // Whoever sets this owns the plain members, and lends them to the thread through `turn_`.
  std::atomic<bool> is_hired_ = false;
  std::atomic<uint32_t> turn_ = 0;
  bool has_thread_ = false;
  const Job* job_ = nullptr;
  int seat_ = 0;
  std::atomic<int> team_ = 0;
  std::atomic<int> callers_core_ = 0;
};

}  // namespace onnxrun
