// Runs graphs: compiles each stage when it is first met, and keeps the plans, the packed weights and the
// memory.
#pragma once

#include <shared_mutex>

#include "plan/stage_cache.h"

namespace onnxrun {

// Thread-safe. It works on the caller's thread pool, which must have the same size on every call.
class Engine {
 public:
  // `options` must have its memory limit filled in.
  explicit Engine(const Options& options, size_t band_bytes = kUsualBandBytes);
  ~Engine();

  // Does what needs no shapes.
  GraphPtr simplify(Graph graph);

  std::shared_ptr<const BoundStage> stage_for(const GraphPtr& graph, const Tensors& inputs);

  // An output is computed in its destination, if it has one, where that saves a copy.
  Tensors run(const GraphPtr& graph, const Tensors& inputs, const StepObserver& observer = {},
              const Tensors& destinations = {});

  const Account& account() const { return *account_; }
  size_t compilations() const { return stages_.compilations(); }

 private:
  struct Body;

  Graph simplified(Graph graph);
  Trip compile(Subgraph subgraph);
  Tensors run_stages(const GraphPtr& graph, const Tensors& inputs, const Call& call);

  const std::shared_ptr<Account> account_;
  Host host_;
  BlockPool pool_;
  const Budget budget_;
  StageCache stages_;

  std::shared_mutex runs_;  // a run that needs all the memory holds it alone
  std::atomic<uint64_t> runs_begun_ = 0;
  std::atomic<uint64_t> runs_ended_ = 0;
  std::mutex bodies_mutex_;
  std::unordered_multimap<const Graph*, std::weak_ptr<Body>> bodies_;
};

}  // namespace onnxrun
