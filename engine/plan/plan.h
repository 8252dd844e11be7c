// A graph whose shapes are all known, ready to run: a kernel for each node and an address for each value.
#pragma once

#include <vector>

#include "memory/block_pool.h"
#include "plan/placement.h"
#include "plan/report.h"

namespace onnxrun {

class Plan {
 public:
  // Runs the nodes in the order that they have.
  Plan(Graph graph, Host& host);

  Tensors run(const Tensors& inputs, BlockPool& pool, const StepObserver& observer) const;

  const Graph& graph() const { return graph_; }
  const std::vector<Lowering>& steps() const { return steps_; }
  const Placement& placement() const { return placement_; }
  StepInfo describe_step(size_t step) const;

 private:
  struct Memory;

  void prepare_step(size_t step, Host& host);
  void report(size_t step, double start, const Memory& memory, const StepObserver& observer) const;

  Graph graph_;
  std::vector<Lowering> steps_;
  Placement placement_;
};

}  // namespace onnxrun
