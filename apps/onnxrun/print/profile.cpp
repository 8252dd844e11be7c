#include "print/profile.h"

#include <algorithm>
#include <cmath>

#include "print/steps.h"
#include "print/words.h"

namespace onnxrun::cli {
namespace {

double gigaflops(double flops, double seconds) { return flops / seconds / 1e9; }

Strings timing_cells(double seconds, double flops, double whole) {
  return {format("{:.3f}", 1e3 * seconds), format("{:.1f}", 100 * seconds / whole),
          flops > 0 ? format("{:.1f}", gigaflops(flops, seconds)) : ""};
}

Json& add_timing(Json& object, double seconds, double flops) {
  return object.add("ms", 1e3 * seconds).add("gflops", gigaflops(flops, seconds));
}

}  // namespace

double quantile(std::vector<double> values, double share) {
  const auto chosen = values.begin() + std::max<int64_t>(std::ceil(share * values.size()) - 1, 0);
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

StepObserver Profile::next_run() {
  next_step_ = 0;
  return [this](const StepInfo& info, double start, double end, const std::vector<StepResult>&) {
    if (next_step_ == steps_.size()) steps_.push_back({info});
    Step& step = steps_[next_step_++];
    step.starts.push_back(start);
    step.durations.push_back(end - start);
  };
}

std::vector<Profile::Total> Profile::totals() const {
  std::vector<Total> totals;
  for (const Step& step : steps_) {
    auto total = std::ranges::find_if(
        totals, [&](const Total& one) { return one.op == step.info.op && one.kernel == step.info.kernel; });
    if (total == totals.end()) total = totals.insert(total, {step.info.op, step.info.kernel});
    ++total->steps;
    total->seconds += quantile(step.durations, 0.5);
    total->flops += step.info.flops;
  }
  std::ranges::sort(totals, std::greater(), &Total::seconds);
  return totals;
}

std::string Profile::text() const {
  const std::vector<Total> kernels = totals();
  Total all{"all"};
  for (const Total& total : kernels)
    all = {all.op, "", all.steps + total.steps, all.seconds + total.seconds, all.flops + total.flops};

  std::vector<Strings> by_step = {{"ms", "%", "GFLOPS", "step", "op", "kernel", "output", "nodes"}};
  for (const auto& [info, starts, durations] : steps_) {
    Strings& row = by_step.emplace_back(timing_cells(quantile(durations, 0.5), info.flops, all.seconds));
    row.insert(row.end(), {std::to_string(by_step.size() - 2), info.op, info.kernel, describe_outputs(info),
                           describe_nodes(info)});
  }
  std::vector<Strings> by_kernel = {{"ms", "%", "GFLOPS", "steps", "op", "kernel"}};
  const auto add_row = [&](const Total& total) {
    Strings& row = by_kernel.emplace_back(timing_cells(total.seconds, total.flops, all.seconds));
    row.insert(row.end(), {std::to_string(total.steps), total.op, total.kernel});
  };
  std::ranges::for_each(kernels, add_row);
  add_row(all);
  return table(by_step, "rrrrllll") + "\n" + table(by_kernel, "rrrrll");
}

void Profile::add_to(Json& report) const {
  std::vector<Json> steps;
  for (const Step& step : steps_)
    add_timing(steps.emplace_back(step_json(step.info)), quantile(step.durations, 0.5), step.info.flops);
  std::vector<Json> kernels;
  for (const Total& total : totals()) {
    add_timing(kernels.emplace_back(
                   Json::object({{"op", total.op}, {"kernel", total.kernel}, {"steps", total.steps}})),
               total.seconds, total.flops);
  }
  report.add("steps", steps).add("kernels", kernels);
}

Json Profile::trace() const {
  std::vector<Json> events;
  for (const Step& step : steps_) {
    const Json details = step_json(step.info);
    for (size_t run = 0; run < step.starts.size(); ++run) {
      events.push_back(Json::object({{"name", step.info.op},
                                     {"cat", step.info.kernel},
                                     {"ph", "X"},
                                     {"pid", 1},
                                     {"tid", 1},
                                     {"ts", 1e6 * (step.starts[run] - steps_.front().starts.front())},
                                     {"dur", 1e6 * step.durations[run]},
                                     {"args", details}}));
    }
  }
  return Json::object({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace onnxrun::cli
