// The time that each step takes, over several runs.
#pragma once

#include "onnxrun.h"

namespace onnxrun::toolkit {

// The least of `values` that at least this `share` of them do not exceed.
double quantile(std::vector<double> values, double share);

double median(std::vector<double> values);

struct Cost {
  double seconds = 0;
  double flops = 0;

  double gigaflops() const { return flops / seconds / 1e9; }
};

class Profile {
 public:
  struct Step {
    Cost usual() const { return {quantile(durations, 0.5), quantile(flops, 0.5)}; }

    StepReport first;  // without the elements of its outputs
    std::vector<double> starts;
    std::vector<double> durations;
    std::vector<double> flops;
  };
  struct Kernel {
    std::string op;
    std::string kernel;
    size_t steps = 0;
    Cost cost;
  };

  // Observes one run. Runs at other shapes may have other steps.
  std::function<void(const StepReport&)> next_run();

  const std::vector<Step>& steps() const { return steps_; }
  std::vector<Kernel> kernels() const;  // the slowest first

 private:
  Step& step_for(const StepReport& report);

  std::vector<Step> steps_;
  std::vector<bool> is_met_;  // in this run
  size_t next_step_ = 0;
};

// A copy that outlives the observer's call: its outputs have only their types.
StepReport without_elements(const StepReport& step);

}  // namespace onnxrun::toolkit
