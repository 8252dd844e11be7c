// Runs graphs: plans each stage when it is first met, and keeps the plans, the packed weights and the memory.
#pragma once

#include <list>
#include <mutex>

#include "plan/stage.h"
#include "plan/weight_store.h"

namespace onnxrun {

// Thread-safe. It works on the caller's thread pool, which must have the same size on every call.
class Engine {
 public:
  // `options` must have its memory limit filled in.
  explicit Engine(const Options& options, size_t band_bytes = kUsualBandBytes)
      : options_(options), band_bytes_(band_bytes) {}

  // Does what needs no shapes.
  GraphPtr simplify(Graph graph);

  std::shared_ptr<const Stage> stage_for(const GraphPtr& graph, const Tensors& inputs);

  Tensors run(const GraphPtr& graph, Tensors inputs, const StepObserver& observer = {});

 private:
  class Services;

  struct CachedStage {
    std::weak_ptr<const Graph> graph;
    std::shared_ptr<const Stage> stage;
  };

  Tensors run_stages(GraphPtr graph, Tensors values, const StepObserver& observer);
  std::shared_ptr<const Stage> find_cached(const GraphPtr& graph, const Tensors& inputs);
  void cache(const GraphPtr& graph, const std::shared_ptr<const Stage>& stage);

  const Options options_;
  const size_t band_bytes_;
  WeightStore weights_;
  BlockPool pool_;
  std::mutex cache_mutex_;
  std::list<CachedStage> cache_;  // the most recently used first
};

}  // namespace onnxrun
