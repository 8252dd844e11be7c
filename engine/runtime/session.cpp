#include "core/limits.h"
#include "core/log.h"
#include "core/system/cancellation.h"
#include "core/system/deadline.h"
#include "core/system/fork_safe.h"
#include "core/system/machine.h"
#include "core/system/thread_context.h"
#include "core/system/thread_pool.h"
#include "core/text_store.h"
#include "kernels/simd/backend.h"
#include "runtime/inputs.h"
#include "runtime/outputs.h"
#include "runtime/variants.h"

namespace onnxrun {
namespace {

Options with_defaults(Options options) {
  if (options.threads < 0 || options.threads > limits::kThreads) {
    fail(Fault::Usage, "the number of threads must be from 1 to {}", limits::kThreads);
  }
  if (options.threads == 0) options.threads = available_cores();
  if (options.memory_limit == 0) options.memory_limit = available_memory();
  if (options.precision == Precision::BF16 && !kernels::has_bf16()) {
    log(Severity::Notice, "bf16 needs a CPU from Zen 4 or Sapphire Rapids on, so the model runs in f32");
    options.precision = Precision::F32;
  }
  return options;
}

void refuse_unsupported_operators(const ModelFile& model) {
  const Strings problems = model.unsupported();
  if (problems.empty()) return;
  std::string list;
  for (const std::string& problem : problems) list += (list.empty() ? "" : "; ") + problem;
  fail("{}: unsupported operator{}: {}", describe_model(model.info().path), problems.size() == 1 ? "" : "s",
       list);
}

StepReport report_of(const StepInfo& step) {
  StepReport report{.op = step.op, .kernel = step.kernel, .nodes = step.nodes, .flops = step.flops};
  for (const TensorType& type : step.outputs) report.outputs.push_back({to_array(type)});
  return report;
}

StepObserver step_observer(const RunOptions& options) {
  if (!options.observer) return {};
  thread_context().most_tasks = 1;
  return [&](const StepInfo& step, double start, double end, const std::vector<StepResult>& results) {
    StepReport report = report_of(step);
    report.start = start;
    report.end = end;
    report.tasks = thread_context().most_tasks;
    report.outputs.clear();
    for (const auto& [name, layout, tensor] : results)
      report.outputs.push_back({to_array(tensor, name), layout});
    options.observer(report);
    thread_context().most_tasks = 1;
  };
}

}  // namespace

class SessionState {
 public:
  SessionState(ModelFile source, const Model& loaded, const Options& given)
      : file(std::move(source)),
        options(with_defaults(given)),
        model_(loaded),
        binder_(loaded.inputs),
        variants_([this] { return std::make_shared<Variants>(model_, options); }) {
    for (const Port& port : model_.outputs) output_names_.push_back(port.name);
  }

  const Strings& or_all(const Strings& outputs) const { return outputs.empty() ? output_names_ : outputs; }
  const Strings& or_all(Strings&&) const = delete;

  // Calls `work(engine, graph, inputs)` on the pool and against the clock.
  template <class Work>
  auto with_graph(const std::vector<Array>& given, const Strings& outputs, const Work& work) {
    const ThreadPool::Scope pool{ThreadPool(options.threads)};
    const Deadline deadline(options.timeout);
    const TextScope texts(make_text_store(model_.texts));
    const ForkSafe::Use<Variants> variants(variants_);
    const auto bind_and_work = [&] {
      check_deadline();
      const BoundInputs inputs = binder_.bind(given);
      const GraphPtr graph = variants->graph_for(inputs.is_given, outputs);
      try {
        return work(variants->engine(), graph, inputs.tensors);
      } catch (const Error& failure) {
        if (failure.fault() == Fault::Model) binder_.blame_conflicting_dimensions(inputs, failure);
        throw;
      }
    };
    return with_context([&] { return describe_model(model_.path); }, bind_and_work);
  }

  const ModelFile file;
  const Options options;

 private:
  const Model& model_;
  const InputBinder binder_;
  Strings output_names_;
  ForkSafe variants_;
};

Session::Session(const std::string& model_path, const Options& options)
    : Session(ModelFile(model_path, options), options) {}

Session::Session(const ModelFile& model, const Options& options) {
  refuse_unsupported_operators(model);
  state_ = std::make_shared<SessionState>(model, *model.model_, options);
}

const ModelFile& Session::model() const { return state_->file; }
const ModelInfo& Session::info() const { return state_->file.info(); }
const Options& Session::options() const { return state_->options; }

std::vector<Array> Session::run(const std::vector<Array>& inputs, const RunOptions& options) const {
  const Cancellation cancellation(options.cancel, options.should_cancel);
  const Strings& names = state_->or_all(options.outputs);
  return state_->with_graph(inputs, names, [&](Engine& engine, const GraphPtr& graph, const Tensors& bound) {
    const Tensors destinations = match_destinations(names, options.destinations);
    Tensors results = engine.run(graph, bound, step_observer(options), destinations);
    return deliver(std::move(results), names, destinations, options.writable);
  });
}

PlanReport Session::plan(const std::vector<Array>& inputs, const Strings& outputs) const {
  const PlanInfo plan = state_->with_graph(inputs, state_->or_all(outputs),
                                           [](Engine& engine, const GraphPtr& graph, const Tensors& bound) {
                                             return engine.stage_for(graph, bound)->info();
                                           });
  PlanReport report{{}, plan.arena_bytes, plan.live_peak_bytes, plan.memory_bytes, plan.deferred_nodes};
  for (const StepInfo& step : plan.steps) report.steps.push_back(report_of(step));
  return report;
}

std::string version() { return ONNXRUN_VERSION; }
std::string backend_description() { return kernels::describe_backend(); }

}  // namespace onnxrun
