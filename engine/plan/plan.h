// A graph whose shapes are all known, ready to run: a kernel for each node and an address for each value.
#pragma once

#include <vector>

#include "core/system/account.h"
#include "memory/block_pool.h"
#include "ops/host.h"
#include "plan/placement.h"
#include "plan/report.h"

namespace onnxrun {

class Trace;

// What a node costs to keep, with its value and its kernel. These are many small objects, not Blocks.
inline constexpr size_t kBytesPerNode = 2000;

// What a call brings besides its inputs.
struct Call {
  BlockPool& pool;
  const StepObserver& observer;
  // For each output unless empty: None, or memory that it is written to if it can be.
  std::span<const Tensor> destinations;
};

class Plan {
 public:
  // Runs the nodes in the order that they have.
  Plan(Graph graph, Host& host);

  // Takes on the sizes that the trace now holds. Only the steps that they reach are prepared again. After a
  // failure the plan is of no use.
  void rebind(const Trace& trace, Host& host);

  Tensors run(const Tensors& inputs, const Call& call) const;

  const Graph& graph() const { return graph_; }
  const std::vector<Lowering>& steps() const { return steps_; }
  const Placement& placement() const { return placement_; }
  StepInfo describe_step(size_t step) const;

  // Of the inputs and the results, which a run holds besides its arena.
  size_t boundary_bytes() const { return boundary_bytes_; }

 private:
  struct Memory;

  void prepare_step(size_t step, Host& host);
  void keep_constant(ValueId id, bool may_be_unaligned, Host& host);
  void place(Host& host);
  void report(size_t step, double start, const Memory& memory, const StepObserver& observer) const;

  Graph graph_;
  std::shared_ptr<const Charge> charge_;
  std::vector<Lowering> steps_;
  Tensors constants_;  // by value, those that kernels read
  ValueIds varying_;
  ArenaPlanner planner_;
  Placement placement_;
  size_t boundary_bytes_ = 0;
};

}  // namespace onnxrun
