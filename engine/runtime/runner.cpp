#include "runtime/runner.h"

#include <algorithm>
#include <list>

#include "core/limits.h"
#include "core/log.h"
#include "core/system/deadline.h"
#include "core/system/machine.h"
#include "core/system/thread_pool.h"
#include "kernels/simd/backend.h"
#include "ops/table.h"
#include "runtime/engine.h"
#include "runtime/inputs.h"

namespace onnxrun {
namespace {

Options with_defaults(Options options) {
  if (options.threads < 0 || options.threads > limits::kThreads) {
    fail(Fault::Usage, "the number of threads must be from 1 to {}", limits::kThreads);
  }
  if (options.threads == 0) options.threads = available_cores();
  if (options.memory_limit == 0) options.memory_limit = available_memory();
  if (options.precision == Precision::BF16 && !kernels::has_bf16()) {
    log(Severity::Notice, "bf16 needs an AMD CPU from Zen 4 on, so the model runs in f32");
    options.precision = Precision::F32;
  }
  return options;
}

void refuse_unsupported_operators(const Model& model) {
  const Strings problems = unsupported_operators(model.graph);
  if (problems.empty()) return;
  std::string list;
  for (const std::string& problem : problems) list += (list.empty() ? "" : "; ") + problem;
  fail("{}: unsupported operator{}: {}", model.path, problems.size() == 1 ? "" : "s", list);
}

ValueId find_value(const Model& model, const std::string& name) {
  const auto port = std::ranges::find(model.outputs, name, &Port::name);
  if (port != model.outputs.end()) return model.graph.outputs[port - model.outputs.begin()];
  const auto value = std::ranges::find(model.graph.values, name, &Value::name);
  if (name.empty() || value == model.graph.values.end())
    fail(Fault::Usage, "there is no value named \"{}\"", name);
  return static_cast<ValueId>(value - model.graph.values.begin());
}

}  // namespace

class Runner::State {
 public:
  State(Model loaded, const Options& given)
      : model(std::move(loaded)),
        options(with_defaults(given)),
        engine(options),
        pool_(options.threads),
        hides_nan_(options.optimize != Optimize::Off &&
                   std::ranges::count(model.graph.nodes, "Conv", &Node::op) != 0) {}

  // Calls `work(graph, inputs)` on the pool and against the clock.
  template <class Work>
  auto with_graph(const NamedTensors& given, const Strings& outputs, const Work& work) {
    const ThreadPool::Scope scope(pool_);
    const Deadline deadline(options.timeout);
    return with_context([&] { return model.path; },
                        [&] {
                          std::vector<bool> is_given;
                          Tensors inputs;
                          for (const std::optional<Tensor>& input : bind_inputs(model, given)) {
                            is_given.push_back(input.has_value());
                            if (input) inputs.push_back(*input);
                          }
                          const GraphPtr graph = graph_for(is_given, outputs);
                          try {
                            return work(graph, inputs);
                          } catch (const Error& failure) {
                            if (failure.fault() == Fault::Model)
                              blame_conflicting_dimensions(model, given, failure);
                            throw;
                          }
                        });
  }

  void warn_of_nan(const NamedTensors& inputs) const {
    for (const auto& [name, tensor] : inputs) {
      if (!hides_nan_ || !has_nan_or_infinity(tensor.aligned())) continue;
      log(Severity::Warning,
          format("input \"{}\" holds NaN or infinity, which fast convolutions can spread or hide; "
                 "--optimize off follows them exactly",
                 name));
    }
  }

  const Model model;
  const Options options;
  Engine engine;

 private:
  // The graph for one choice of inputs and outputs. An initializer that is not overridden is a constant in
  // it.
  struct Variant {
    std::vector<bool> is_given;
    Strings outputs;
    GraphPtr graph;
  };

  GraphPtr graph_for(const std::vector<bool>& is_given, const Strings& outputs) {
    constexpr size_t kMostVariants = 8;
    const std::scoped_lock lock(mutex_);
    for (const Variant& variant : variants_) {
      if (variant.is_given == is_given && variant.outputs == outputs) return variant.graph;
    }
    Graph graph = model.graph;
    graph.inputs.clear();
    for (size_t index = 0; index < is_given.size(); ++index) {
      const ValueId id = model.graph.inputs[index];
      const std::optional<Tensor>& initializer = model.inputs[index].initializer;
      graph.values[id].constant = is_given[index] ? std::nullopt : initializer;
      if (is_given[index]) {
        graph.inputs.push_back(id);
      } else {
        graph.values[id].type = initializer->type();
      }
    }
    if (!outputs.empty()) graph.outputs.clear();
    for (const std::string& name : outputs) graph.outputs.push_back(find_value(model, name));

    if (variants_.size() == kMostVariants) variants_.pop_front();
    return variants_.emplace_back(is_given, outputs, engine.simplify(std::move(graph))).graph;
  }

  ThreadPool pool_;
  const bool hides_nan_;
  std::mutex mutex_;
  std::list<Variant> variants_;
};

Runner::Runner(Model model, const Options& options) {
  refuse_unsupported_operators(model);
  state_ = std::make_unique<State>(std::move(model), options);
}

Runner::~Runner() = default;

const Model& Runner::model() const { return state_->model; }
const Options& Runner::options() const { return state_->options; }

NamedTensors Runner::run(const NamedTensors& inputs, const Request& request) const {
  const Tensors results =
      state_->with_graph(inputs, request.outputs, [&](const GraphPtr& graph, const Tensors& bound) {
        state_->warn_of_nan(inputs);
        return state_->engine.run(graph, bound, request.observer);
      });
  NamedTensors outputs;
  for (size_t index = 0; index < results.size(); ++index) {
    outputs.push_back(
        {request.outputs.empty() ? model().outputs[index].name : request.outputs[index], results[index]});
  }
  return outputs;
}

PlanInfo Runner::plan(const NamedTensors& inputs, const Strings& outputs) const {
  return state_->with_graph(inputs, outputs, [&](const GraphPtr& graph, const Tensors& bound) {
    return state_->engine.stage_for(graph, bound)->info();
  });
}

std::string backend_description() { return kernels::describe_backend(); }

}  // namespace onnxrun
