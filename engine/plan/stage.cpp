#include "plan/stage.h"

#include <algorithm>

#include "core/system/deadline.h"
#include "ops/evaluate.h"
#include "ops/op.h"
#include "optimize/passes.h"
#include "plan/cuts.h"
#include "plan/schedule.h"

namespace onnxrun {
namespace {

// What varies in this stage is expected to vary in the next, which has a trace of its own.
void hand_on_freedoms(Graph& rest) {
  constexpr size_t kFewSizes = 1024;
  for (const ValueId id : rest.inputs) {
    Value& value = rest.values[id];
    Freedom& freedom = rest.freedoms.emplace_back();
    freedom.is_known_early =
        value.slot != kFixed && value.type->kind == Kind::Tensor && value.type->bytes() <= kFewSizes;
    for (int64_t axis = 0; axis < std::ssize(value.axis_slots); ++axis) {
      if (value.axis_slots[axis] != kFixed) freedom.axes.push_back(axis);
    }
    value = {.name = value.name};
  }
}

}  // namespace

Tensors BoundStage::run(const Tensors& inputs, Call call) const {
  if (cut_->evaluations.empty() && !cut_->rest) return plan_.run(inputs, call);
  call.destinations = {};
  Tensors values = plan_.run(inputs, call);
  values.resize(cut_->value_count);
  for (size_t index = 0; index < evaluators_.size(); ++index) evaluate(index, values, call.observer);
  Tensors outputs;
  outputs.reserve(cut_->handed_on.size());
  for (const ValueId id : cut_->handed_on) outputs.push_back(values[id]);
  return outputs;
}

void BoundStage::evaluate(size_t index, Tensors& values, const StepObserver& observer) const {
  const Node& node = cut_->evaluations[index];
  Tensors operands;
  for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? Tensor() : values[id]);
  const double start = observer ? now() : 0;
  const Tensors results =
      with_context([&] { return describe(node); },
                   [&] { return call_evaluator(evaluators_[index], node, std::move(operands)); });
  for (size_t output = 0; output < results.size(); ++output) {
    if (node.outputs[output] != kNoValue) values[node.outputs[output]] = results[output];
  }
  if (!observer) return;
  StepInfo step{node.op, "evaluate", node.origins};
  std::vector<StepResult> reported;
  for (const ValueId id : node.outputs) {
    if (id == kNoValue) continue;
    step.outputs.push_back(values[id].type());
    reported.push_back({.tensor = values[id]});
  }
  observer(step, start, now(), reported);
}

PlanInfo BoundStage::info() const {
  const Placement& placement = plan_.placement();
  PlanInfo info{{},
                placement.arena_bytes,
                placement.live_peak_bytes,
                Account::limit_for(memory_bytes_),
                cut_->rest ? cut_->rest->nodes.size() : 0};
  for (size_t step = 0; step < plan_.steps().size(); ++step) {
    if (plan_.steps()[step].kernel) info.steps.push_back(plan_.describe_step(step));
  }
  for (const Node& node : cut_->evaluations) info.steps.push_back({node.op, "evaluate", node.origins});
  return info;
}

Stage::Stage(const Graph& graph, const Tensors& inputs, const Generality& generality, Host& host,
             const Budget& budget)
    : host_(host), budget_(budget) {
  auto [whole, stages] = specialise(graph, inputs, generality, trace_, host);
  cut(std::move(whole), stages);
  if (host.options().optimize != Optimize::Off) {
    rewrite({graph_, trace_, host});
    schedule(graph_);
  }
  // Rewrites leave many values behind that nothing uses.
  graph_ = extract(graph_, std::move(graph_.nodes), graph_.inputs, graph_.outputs);
  varying_ = varying_values(graph_);
  bind_present_sizes(inputs);
}

void Stage::cut(Graph whole, const std::vector<Specialised::Stage>& stages) {
  Cut cut;
  std::vector<Node> planned;
  std::vector<Node> later;
  for (size_t index = 0; index < stages.size(); ++index) {
    Node& node = whole.nodes[index];
    if (stages[index] != Specialised::Stage::Evaluated) {
      (stages[index] == Specialised::Stage::Now ? planned : later).push_back(std::move(node));
      continue;
    }
    evaluated_.push_back(excerpt(whole, node));
    const auto packed_inputs = [&] { return lower(whole, node, host_, /*shapes_only=*/false).packed_inputs; };
    for (const size_t input : with_context([&] { return describe(node); }, packed_inputs))
      node.inputs[input] = kNoValue;
    cut.evaluations.push_back(std::move(node));
  }
  if (later.empty() && cut.evaluations.empty()) {
    whole.nodes = std::move(planned);
    remove_dead_nodes(graph_ = std::move(whole));
    cut_ = std::make_shared<const Cut>();
    return;
  }

  const ValueIds handed_on = later.empty() ? whole.outputs : needs_of(whole, later, whole.outputs);
  if (!later.empty()) {
    Graph rest = extract(whole, std::move(later), handed_on, whole.outputs);
    hand_on_freedoms(rest);
    cut.rest = std::make_shared<const Graph>(std::move(rest));
  }
  // Only the values that the plan gives have types yet.
  Numbering number;
  for (const Node& node : cut.evaluations) number(node.inputs);
  for (const ValueId id : handed_on) {
    if (whole.values[id].type) number(id);
  }
  graph_ = extract(whole, std::move(planned), whole.inputs, number.ids());
  for (Node& node : cut.evaluations) {
    node.inputs = number(node.inputs);
    node.outputs = number(node.outputs);
  }
  cut.handed_on = number(handed_on);
  cut.value_count = number.ids().size();
  cut_ = std::make_shared<const Cut>(std::move(cut));
}

bool Stage::is_bound_to(const BoundStage& bound, const Tensors& inputs) const {
  const Graph& graph = bound.plan_.graph();
  return std::ranges::equal(inputs, graph.inputs, {}, &Tensor::type,
                            [&](ValueId id) -> const TensorType& { return graph.type(id); }) &&
         std::ranges::equal(bound.read_inputs_, trace_.read_inputs, {}, {},
                            [&](size_t index) -> const Tensor& { return inputs[index]; });
}

Stage::Binding Stage::bind(const Tensors& inputs) {
  const auto found =
      std::ranges::find_if(bound_, [&](const Bound& bound) { return is_bound_to(*bound, inputs); });
  if (found != bound_.end()) {
    bound_.splice(bound_.begin(), bound_, found);
  } else if (const Trace::Outcome outcome = trace_.replay(inputs); outcome != Trace::Outcome::Holds) {
    return {nullptr, outcome == Trace::Outcome::Diverged};
  } else {
    try {
      for (const ValueId id : varying_) trace_.update(graph_.values[id]);
      bind_present_sizes(inputs);
    } catch (const Error& error) {
      // A node that a rewrite has made does not suit these sizes.
      if (error.fault() == Fault::Model) return {nullptr, true};
      throw;
    } catch (const ValueNeeded&) {
      return {nullptr, true};
    }
  }
  ++bound_.front()->users_;
  return {{bound_.front().get(), [owner = bound_.front()](const BoundStage*) { --owner->users_; }}};
}

// An earlier plan at the present sizes: one that no run is using, or else a copy. Null if they call for
// bands.
Stage::Bound Stage::rebound_plan() {
  if (std::ranges::any_of(varying_, [&](ValueId id) { return budget_.is_large(graph_.values[id]); }))
    return nullptr;
  const auto is_idle = [](const Bound& bound) { return bound->can_rebind_ && bound->users_ == 0; };
  Bound bound;
  if (const auto idle = std::ranges::find_if(bound_, is_idle); idle != bound_.end()) {
    bound = std::move(*idle);
    bound_.erase(idle);
  } else if (const auto busy = std::ranges::find(bound_, true, &BoundStage::can_rebind_);
             busy != bound_.end()) {
    bound = std::make_shared<BoundStage>((*busy)->plan_, cut_);
  } else {
    return nullptr;
  }
  bound->plan_.rebind(trace_, host_);
  return budget_.allows(bound->plan_) ? bound : nullptr;
}

void Stage::bind_present_sizes(const Tensors& inputs) {
  constexpr size_t kMostPlans = 8;
  Bound bound = rebound_plan();
  if (!bound) {
    // Plans in bands can be large, and must make room first.
    while (bound_.size() >= kMostPlans ||
           (!bound_.empty() && !bound_.back()->can_rebind_ &&
            bound_.back()->plan_.steps().size() > 4 * graph_.nodes.size() + 1000)) {
      bound_.pop_back();
    }
    auto [plan, may_have_bands] = budget_.fit(graph_, host_);
    bound = std::make_shared<BoundStage>(std::move(plan), cut_);
    bound->can_rebind_ = !may_have_bands;
  }
  prepare_evaluators(*bound);
  bound->memory_bytes_ = budget_.need(bound->plan_);
  bound->read_inputs_.clear();
  for (const size_t index : trace_.read_inputs) bound->read_inputs_.push_back(inputs[index].clone());
  bound_.push_front(std::move(bound));
}

void Stage::prepare_evaluators(BoundStage& bound) {
  bound.evaluators_.resize(evaluated_.size());
  for (size_t index = 0; index < evaluated_.size(); ++index) {
    Graph& part = evaluated_[index];
    Evaluator& evaluator = bound.evaluators_[index];
    if (evaluator && std::ranges::none_of(part.values, &Value::varies)) continue;
    for (Value& value : part.values) trace_.update(value);
    with_context([&] { return describe(part.nodes[0]); },
                 [&] {
                   evaluator = lower(part, part.nodes[0], host_, /*shapes_only=*/false).evaluator;
                   require(evaluator != nullptr, "internal error: the node cannot be evaluated");
                 });
  }
}

size_t Stage::footprint() const {
  const size_t nodes = 1 + 2 * graph_.nodes.size() + (cut_->rest ? cut_->rest->nodes.size() / 2 : 0);
  return kBytesPerNode * nodes + trace_.folded_bytes;
}

}  // namespace onnxrun
