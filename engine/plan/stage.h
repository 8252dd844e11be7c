// As much of a graph as can be planned from its inputs. Most graphs are one stage; where a shape depends on
// data, the graph is cut there, and the rest becomes a graph of its own that is planned once those shapes are
// known.
#pragma once

#include <atomic>
#include <list>
#include <memory>

#include "optimize/shapes/specialise.h"
#include "plan/budget.h"

namespace onnxrun {

// How the values that a plan gives reach the nodes that are evaluated after it, and the rest of the graph.
struct Cut {
  std::vector<Node> evaluations;  // on and into numbered values, of which the plan's outputs are the first
  size_t value_count = 0;
  ValueIds handed_on;
  GraphPtr rest;
};

// A stage at the sizes of one call.
class BoundStage {
 public:
  BoundStage(Plan plan, std::shared_ptr<const Cut> cut) : plan_(std::move(plan)), cut_(std::move(cut)) {}

  // Gives the inputs of `rest()` if there is one, and else the graph's outputs.
  Tensors run(const Tensors& inputs, Call call) const;
  const GraphPtr& rest() const { return cut_->rest; }

  const Plan& plan() const { return plan_; }
  PlanInfo info() const;

 private:
  friend class Stage;

  void evaluate(size_t index, Tensors& values, const StepObserver& observer) const;

  Plan plan_;
  std::shared_ptr<const Cut> cut_;
  std::vector<Evaluator> evaluators_;
  Tensors read_inputs_;
  size_t memory_bytes_ = 0;
  bool can_rebind_ = true;
  std::atomic<int> users_ = 0;
};

// A stage is specialised, rewritten and scheduled once, for all the inputs on which its trace holds. Not
// thread-safe, though what `bind` gives may run on any number of threads.
class Stage {
 public:
  Stage(const Graph& graph, const Tensors& inputs, const Generality& generality, Host& host,
        const Budget& budget);

  struct Binding {
    std::shared_ptr<const BoundStage> stage;  // null if the inputs need another compilation
    bool has_diverged = false;                // though their types suit this one
  };
  Binding bind(const Tensors& inputs);

  // Roughly what it costs to keep, the shared weights aside.
  size_t footprint() const;

 private:
  using Bound = std::shared_ptr<BoundStage>;

  void cut(Graph whole, const std::vector<Specialised::Stage>& stages);
  bool is_bound_to(const BoundStage& bound, const Tensors& inputs) const;
  Bound rebound_plan();
  void bind_present_sizes(const Tensors& inputs);
  void prepare_evaluators(BoundStage& bound);

  Host& host_;
  const Budget& budget_;
  Trace trace_;
  Graph graph_;
  ValueIds varying_;
  std::vector<Graph> evaluated_;  // an excerpt for each of the cut's evaluations
  std::shared_ptr<const Cut> cut_;
  std::list<Bound> bound_;  // the most recently used first
};

}  // namespace onnxrun
