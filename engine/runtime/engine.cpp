#include "runtime/engine.h"

#include <algorithm>
#include <unordered_map>

#include "ops/random/draws.h"
#include "optimize/passes.h"
#include "optimize/shapes/specialise.h"

namespace onnxrun {

// What one planning job sees of the engine.
class Engine::Services final : public PlanHost {
 public:
  explicit Services(Engine& engine) : engine_(engine) {}

  const Options& options() const override { return engine_.options_; }

  std::shared_ptr<const void> pack(const Tensor& weights, const std::string& form,
                                   const std::function<std::shared_ptr<const void>()>& make) override {
    WeightStore::Packed packed = engine_.weights_.pack(weights, form, make);
    // The copies that the engine makes are counted among the plan's constants.
    if (form != "aligned") sizes_[packed.object.get()] = packed.bytes;
    return std::move(packed.object);
  }

  // Operators are lowered more than once, so the subgraph is simplified only when it first runs.
  Evaluator compile(Graph subgraph) override {
    struct Body {
      Graph source;
      std::mutex mutex;
      GraphPtr simplified;
    };
    const auto body = std::make_shared<Body>(std::move(subgraph));
    return [&engine = engine_, body](const Tensors& inputs) {
      require(inputs.size() == body->source.inputs.size(), "the subgraph takes {} values, but is given {}",
              body->source.inputs.size(), inputs.size());
      {
        const std::scoped_lock lock(body->mutex);
        if (!body->simplified) body->simplified = engine.simplify(body->source);
      }
      return engine.run_stages(body->simplified, inputs, {});
    };
  }

  size_t packed_bytes() const override {
    size_t total = 0;
    for (const auto& [object, bytes] : sizes_) total += bytes;
    return total;
  }
  void forget_packed() override { sizes_.clear(); }

 private:
  Engine& engine_;
  std::unordered_map<const void*, size_t> sizes_;
};

GraphPtr Engine::simplify(Graph graph) {
  Services services(*this);
  remove_dead_nodes(graph);
  const DrawCounts draws;  // a Loop of constants runs here
  graph = fold_constants(graph, services);
  if (options_.optimize != Optimize::Off) rewrite_weights(graph);
  return std::make_shared<const Graph>(std::move(graph));
}

std::shared_ptr<const Stage> Engine::stage_for(const GraphPtr& graph, const Tensors& inputs) {
  if (auto stage = find_cached(graph, inputs)) return stage;
  Services services(*this);
  auto stage = std::make_shared<const Stage>(*graph, inputs, services, band_bytes_);
  cache(graph, stage);
  weights_.drop_orphans();
  return stage;
}

std::shared_ptr<const Stage> Engine::find_cached(const GraphPtr& graph, const Tensors& inputs) {
  const std::scoped_lock lock(cache_mutex_);
  const auto found = std::ranges::find_if(cache_, [&](const CachedStage& entry) {
    return !entry.graph.owner_before(graph) && !graph.owner_before(entry.graph) &&
           entry.stage->accepts(inputs);
  });
  if (found == cache_.end()) return nullptr;
  cache_.splice(cache_.begin(), cache_, found);
  return found->stage;
}

void Engine::cache(const GraphPtr& graph, const std::shared_ptr<const Stage>& stage) {
  constexpr size_t kMostStages = 256;
  constexpr size_t kMostBytes = size_t{16}
                                << 20;  // beyond the largest stage, which is kept whatever its size
  const std::scoped_lock lock(cache_mutex_);
  cache_.push_front({graph, stage});
  size_t count = 0;
  size_t bytes = 0;
  size_t largest = 0;
  cache_.remove_if([&](const CachedStage& entry) {
    if (entry.graph.expired()) return true;
    bytes += entry.stage->footprint();
    largest = std::max(largest, entry.stage->footprint());
    return ++count > kMostStages || bytes - largest > kMostBytes;
  });
}

Tensors Engine::run(const GraphPtr& graph, Tensors inputs, const StepObserver& observer) {
  const DrawCounts draws;
  pool_.begin_run();
  return run_stages(graph, std::move(inputs), observer);
}

Tensors Engine::run_stages(GraphPtr graph, Tensors values, const StepObserver& observer) {
  // Each cut copies all that follows it, so a long graph that is cut again and again goes on in short pieces.
  constexpr int kMostCuts = 32;
  constexpr size_t kLongGraph = 512;
  constexpr size_t kPiece = 64;
  for (int cuts = 0; graph; ++cuts) {
    if (cuts == kMostCuts && graph->nodes.size() > kLongGraph) {
      for (GraphPtr& piece : split_graph(*graph, kPiece))
        values = run_stages(std::move(piece), std::move(values), observer);
      break;
    }
    const std::shared_ptr<const Stage> stage = stage_for(graph, values);
    values = stage->run(values, pool_, observer);
    graph = stage->rest();
  }
  return values;
}

}  // namespace onnxrun
