// As much of a graph as can be planned from its inputs. Most graphs are one stage; where a shape depends on
// data, the graph is cut there, and the rest becomes a graph of its own that is planned once those shapes are
// known.
#pragma once

#include <memory>
#include <optional>

#include "plan/plan.h"

namespace onnxrun {

// The size of a band of rows, unless the memory limit asks for less.
inline constexpr size_t kUsualBandBytes = size_t{12} << 20;

// A Host that can also tell how much a plan has packed.
class PlanHost : public Host {
 public:
  virtual size_t packed_bytes() const = 0;
  virtual void forget_packed() = 0;
};

// Graphs to run one after the other, each on the outputs of the one before. `graph` must have nodes.
std::vector<GraphPtr> split_graph(const Graph& graph, size_t most_nodes);

class Stage {
 public:
  Stage(const Graph& graph, const Tensors& inputs, PlanHost& host, size_t band_bytes);

  // Whether it was planned for inputs like these.
  bool accepts(const Tensors& inputs) const;

  // Gives the inputs of `rest()` if there is one, and else the graph's outputs.
  Tensors run(const Tensors& inputs, BlockPool& pool, const StepObserver& observer) const;
  const GraphPtr& rest() const { return rest_; }

  const Plan& plan() const { return *plan_; }
  PlanInfo info() const;

  // Roughly what it costs to keep, the shared weights aside.
  size_t footprint() const { return footprint_; }

 private:
  // A node that runs after the plan, on and into the numbered values that the stage carries.
  struct Evaluation {
    Node node;
    Evaluator evaluator;
  };

  void plan_within_limit(const Graph& graph, const Tensors& inputs, PlanHost& host, size_t band_bytes);

  std::vector<TensorType> input_types_;
  std::vector<std::pair<size_t, Tensor>> pinned_;
  std::optional<Plan> plan_;
  std::vector<Evaluation> evaluations_;
  size_t carried_count_ = 0;
  ValueIds handed_on_;  // which carried values `run` gives
  GraphPtr rest_;
  size_t memory_bytes_ = 0;
  size_t footprint_ = 0;
};

}  // namespace onnxrun
