#include "runtime/runner.h"

namespace onnxrun {
namespace {

StepInfo info_of(const StepReport& step) {
  StepInfo info{step.op, step.kernel, step.nodes, {}, step.flops};
  for (const auto& output : step.outputs) info.outputs.push_back(type_of(output.array));
  return info;
}

}  // namespace

Runner::Runner(Model model, const Options& options)
    : session_(ModelFile(std::make_shared<const Model>(std::move(model))), options) {}

NamedTensors Runner::run(const NamedTensors& inputs, const Request& request) const {
  RunOptions options{.outputs = request.outputs};
  if (request.observer) {
    options.observer = [&](const StepReport& step) {
      std::vector<StepResult> results;
      for (const auto& [array, layout] : step.outputs)
        results.push_back({array.name, layout, to_tensor(array)});
      request.observer(info_of(step), step.start, step.end, results);
    };
  }
  return to_tensors(session_.run(to_arrays(inputs), options));
}

PlanInfo Runner::plan(const NamedTensors& inputs, const Strings& outputs) const {
  const PlanReport plan = session_.plan(to_arrays(inputs), outputs);
  PlanInfo info{{}, plan.arena_bytes, plan.live_peak_bytes, plan.memory_bytes, plan.deferred_nodes};
  for (const StepReport& step : plan.steps) info.steps.push_back(info_of(step));
  return info;
}

}  // namespace onnxrun
