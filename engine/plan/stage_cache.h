// The compilations of each graph. Each new one leaves open whatever has been seen to change.
#pragma once

#include <mutex>
#include <unordered_map>

#include "plan/stage.h"

namespace onnxrun {

// Thread-safe. What it holds for a graph goes when the graph does.
class StageCache {
 public:
  StageCache(Host& host, const Budget& budget) : host_(host), budget_(budget) {}

  // Compiles the graph if no earlier compilation suits the inputs.
  std::shared_ptr<const BoundStage> bind(const GraphPtr& graph, const Tensors& inputs);

  // The graph as short ones, to run one after the other.
  std::vector<GraphPtr> pieces(const GraphPtr& graph);

  // Compilations that no recent run has used may be dropped.
  void begin_run() { ++run_; }

  size_t compilations() const { return compilations_; }

 private:
  struct Entry;

  std::shared_ptr<Entry> entry_for(const GraphPtr& graph);
  void trim();

  Host& host_;
  const Budget& budget_;
  std::atomic<uint64_t> run_ = 0;
  std::atomic<size_t> compilations_ = 0;
  std::mutex mutex_;
  std::unordered_map<const Graph*, std::shared_ptr<Entry>> entries_;
  size_t next_trim_ = 0;  // in compilations
};

}  // namespace onnxrun
