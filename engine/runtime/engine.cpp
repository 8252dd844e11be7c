#include "runtime/engine.h"

#include <algorithm>

#include "ops/random/draws.h"
#include "ops/weight_store.h"
#include "optimize/passes.h"
#include "plan/cuts.h"

namespace onnxrun {
namespace {

// Constants that the loader has had to copy out of the file were made before there was an account.
void charge_loaded_constants(const Graph& graph, Host& host) {
  constexpr size_t kPage = 4096;
  for (const Value& value : graph.values) {
    const Block* block =
        value.constant ? dynamic_cast<const Block*>(value.constant->storage().get()) : nullptr;
    if (block != nullptr && block->size() >= kPage)
      host.weights().find_or_make(value, "loaded",
                                  [&] { return std::make_shared<const Charge>(block->size()); });
  }
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* subgraph = std::get_if<GraphPtr>(&attribute.value))
        charge_loaded_constants(**subgraph, host);
    }
  }
}

}  // namespace

// A subgraph, which is simplified when it first runs.
struct Engine::Body {
  explicit Body(Subgraph subgraph) : source(std::move(subgraph)) {}

  void prepare(Engine& engine) {
    const std::scoped_lock lock(mutex);
    if (whole) return;
    Graph graph = *source.graph;
    const size_t first_capture = graph.inputs.size() - source.captures.size();
    for (size_t index = 0; index < source.captures.size(); ++index) {
      if (!source.captures[index].is_constant()) continue;
      ValueId& formal = graph.inputs[first_capture + index];
      graph.values[formal] = source.captures[index];
      formal = graph.add_value();
    }
    graph = engine.simplified(std::move(graph));
    whole = std::make_shared<const Graph>(graph);
    if (engine.host_.options().optimize == Optimize::Off) return;
    Graph lifted = lift_invariants(graph, source.captures.size());
    if (lifted.outputs.empty()) return;
    prelude = std::make_shared<const Graph>(std::move(lifted));
    after_prelude = std::make_shared<const Graph>(std::move(graph));
  }

  // What is lifted stays alive through all trips, where the body would have reused its memory.
  bool should_lift(Engine& engine, const Tensors& inputs) const {
    constexpr size_t kAlways = size_t{32} << 20;
    if (!prelude) return false;
    size_t given = 0;
    for (const Tensor& input : inputs) given += input.bytes();
    try {
      const std::shared_ptr<const BoundStage> stage = engine.stages_.bind(prelude, inputs);
      const size_t lifted = stage->plan().boundary_bytes() - std::min(given, stage->plan().boundary_bytes());
      return !stage->rest() &&
             lifted <= std::min(std::max(kAlways, 2 * given), engine.host_.options().memory_limit / 8);
    } catch (const Error& error) {
      if (error.cure().setting != kMemoryLimit) throw;
      return false;
    }
  }

  const Subgraph source;
  std::mutex mutex;
  GraphPtr whole;
  GraphPtr prelude;
  GraphPtr after_prelude;
};

Engine::Engine(const Options& options, size_t band_bytes)
    : account_(std::make_shared<Account>(options.memory_limit)),
      host_(options, [this](Subgraph subgraph) { return compile(std::move(subgraph)); }),
      budget_(*account_, pool_, band_bytes),
      stages_(host_, budget_) {}

Engine::~Engine() = default;

GraphPtr Engine::simplify(Graph graph) {
  const Account::Scope scope(account_);
  const DrawCounts draws;  // a Loop of constants runs here
  remove_dead_nodes(graph);
  charge_loaded_constants(graph, host_);
  return std::make_shared<const Graph>(simplified(std::move(graph)));
}

Graph Engine::simplified(Graph graph) {
  if (host_.options().optimize != Optimize::Off) capture_loop_constants(graph);
  remove_dead_nodes(graph);
  return fold_constants(graph, host_);
}

// An operator's function asks for its subgraph at each new shape, and gets the same one.
Trip Engine::compile(Subgraph subgraph) {
  const std::scoped_lock lock(bodies_mutex_);
  std::shared_ptr<Body> body;
  for (auto [entry, end] = bodies_.equal_range(subgraph.graph.get()); entry != end && !body;) {
    body = entry->second.lock();
    entry = body ? std::next(entry) : bodies_.erase(entry);
    if (body && !std::ranges::equal(body->source.captures, subgraph.captures, same_constant)) body.reset();
  }
  if (!body) {
    body = std::make_shared<Body>(std::move(subgraph));
    bodies_.emplace(body->source.graph.get(), body);
  }
  return [this, body](Tensors inputs, std::optional<Tensors>& lifted) {
    const StepObserver unobserved;
    const Call call{pool_, unobserved};
    if (!lifted) {
      body->prepare(*this);
      lifted = body->should_lift(*this, inputs) ? run_stages(body->prelude, inputs, call) : Tensors();
    }
    inputs.insert(inputs.end(), lifted->begin(), lifted->end());
    return run_stages(lifted->empty() ? body->whole : body->after_prelude, inputs, call);
  };
}

std::shared_ptr<const BoundStage> Engine::stage_for(const GraphPtr& graph, const Tensors& inputs) {
  const Account::Scope scope(account_);
  const DrawCounts draws;
  return stages_.bind(graph, inputs);
}

Tensors Engine::run(const GraphPtr& graph, const Tensors& inputs, const StepObserver& observer,
                    const Tensors& destinations) {
  const Account::Scope scope(account_);
  const auto attempt = [&] {
    const DrawCounts draws;
    pool_.begin_run();
    stages_.begin_run();
    return run_stages(graph, inputs, {pool_, observer, destinations});
  };
  const uint64_t runs_before = runs_begun_++;
  const bool began_alone = runs_ended_ == runs_before && pool_.idle_bytes() == 0;
  const auto count_end = [](Engine* engine) { ++engine->runs_ended_; };
  const std::unique_ptr<Engine, decltype(count_end)> until_the_end(this);
  try {
    const std::shared_lock with_others(runs_);
    return attempt();
  } catch (const Error& error) {
    const bool had_all_memory = began_alone && runs_begun_ == runs_before + 1;
    if (error.cure().setting != kMemoryLimit || had_all_memory) throw;
  }
  // Whether a run is refused must not depend on what else was running, or had run.
  const std::unique_lock alone(runs_);
  pool_.free_idle();
  return attempt();
}

Tensors Engine::run_stages(const GraphPtr& graph, const Tensors& inputs, const Call& call) {
  // Each cut copies all that follows it, so a long graph that is cut again and again goes on in short pieces.
  constexpr int kMostCuts = 32;
  constexpr size_t kLongGraph = 512;
  std::shared_ptr<const BoundStage> stage = stages_.bind(graph, inputs);
  Tensors values = stage->run(inputs, call);
  for (int cuts = 1; stage->rest(); ++cuts) {
    const GraphPtr rest = stage->rest();
    if (cuts == kMostCuts && rest->nodes.size() > kLongGraph) {
      for (const GraphPtr& piece : stages_.pieces(rest))
        values = run_stages(piece, values, {call.pool, call.observer});
      break;
    }
    stage = stages_.bind(rest, values);
    values = stage->run(values, call);
  }
  return values;
}

}  // namespace onnxrun
