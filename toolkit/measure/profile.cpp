#include "toolkit/measure/profile.h"

#include <algorithm>
#include <cmath>

#include "core/array.h"

namespace onnxrun::toolkit {

double quantile(std::vector<double> values, double share) {
  const auto chosen = values.begin() + std::max<int64_t>(std::ceil(share * values.size()) - 1, 0);
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

StepReport without_elements(const StepReport& step) {
  StepReport copy = step;
  for (StepReport::Output& output : copy.outputs) output.array = to_array(type_of(output.array));
  return copy;
}

std::function<void(const StepReport&)> Profile::next_run() {
  next_step_ = 0;
  is_met_.assign(steps_.size(), false);
  return [this](const StepReport& report) {
    Step& step = step_for(report);
    step.starts.push_back(report.start);
    step.durations.push_back(report.end - report.start);
    step.flops.push_back(report.flops);
  };
}

Profile::Step& Profile::step_for(const StepReport& report) {
  for (size_t tried = 0; tried < is_met_.size(); ++tried) {
    const size_t index = next_step_++ % is_met_.size();
    const StepReport& known = steps_[index].first;
    if (is_met_[index] || known.op != report.op || known.kernel != report.kernel ||
        known.nodes != report.nodes)
      continue;
    is_met_[index] = true;
    return steps_[index];
  }
  return steps_.emplace_back(Step{without_elements(report)});
}

std::vector<Profile::Kernel> Profile::kernels() const {
  std::vector<Kernel> kernels;
  for (const Step& step : steps_) {
    auto total = std::ranges::find_if(kernels, [&](const Kernel& one) {
      return one.op == step.first.op && one.kernel == step.first.kernel;
    });
    if (total == kernels.end()) total = kernels.insert(total, {step.first.op, step.first.kernel});
    const Cost cost = step.usual();
    ++total->steps;
    total->cost = {total->cost.seconds + cost.seconds, total->cost.flops + cost.flops};
  }
  std::ranges::sort(kernels, std::greater(), [](const Kernel& kernel) { return kernel.cost.seconds; });
  return kernels;
}

}  // namespace onnxrun::toolkit
