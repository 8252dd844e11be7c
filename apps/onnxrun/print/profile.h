// The time that each step takes, over several runs.
#pragma once

#include "print/json.h"
#include "runtime/runner.h"

namespace onnxrun::cli {

// The least of `values` that at least this `share` of them do not exceed.
double quantile(std::vector<double> values, double share);

class Profile {
 public:
  // Observes one run.
  StepObserver next_run();

  // Each step's median time, and the totals by kernel.
  std::string text() const;
  void add_to(Json& report) const;

  // In Chrome's trace event format.
  Json trace() const;

 private:
  struct Step {
    StepInfo info;
    std::vector<double> starts;
    std::vector<double> durations;
  };
  struct Total {
    std::string op;
    std::string kernel;
    size_t steps = 0;
    double seconds = 0;
    double flops = 0;
  };

  std::vector<Total> totals() const;

  std::vector<Step> steps_;
  size_t next_step_ = 0;
};

}  // namespace onnxrun::cli
