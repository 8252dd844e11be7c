#include "plan/stage.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/system/deadline.h"
#include "core/system/machine.h"
#include "ops/op.h"
#include "optimize/bands/chains.h"
#include "optimize/passes.h"
#include "optimize/shapes/evaluate.h"
#include "optimize/shapes/specialise.h"
#include "plan/schedule.h"

namespace onnxrun {
namespace {

constexpr size_t kBytesPerNode = 1500;  // roughly, with its value and its kernel

// Numbers values from zero, in the order in which they are met.
class Numbering {
 public:
  ValueId operator()(ValueId id) {
    if (id == kNoValue) return id;
    const auto [entry, is_new] = numbers_.emplace(id, static_cast<ValueId>(ids_.size()));
    if (is_new) ids_.push_back(id);
    return entry->second;
  }
  ValueIds operator()(ValueIds ids) {
    for (ValueId& id : ids) id = (*this)(id);
    return ids;
  }
  const ValueIds& ids() const { return ids_; }

 private:
  std::unordered_map<ValueId, ValueId> numbers_;
  ValueIds ids_;
};

// The graph of just these nodes and the values that they use.
Graph extract(const Graph& whole, std::vector<Node> nodes, const ValueIds& inputs, const ValueIds& outputs) {
  Numbering number;
  Graph part{.nodes = std::move(nodes), .inputs = number(inputs), .outputs = number(outputs)};
  for (Node& node : part.nodes) {
    node.inputs = number(node.inputs);
    node.outputs = number(node.outputs);
  }
  for (const ValueId id : number.ids()) part.values.push_back(whole.values[id]);
  remove_dead_nodes(part);
  return part;
}

// The values that these nodes and `outputs` need from elsewhere, but for constants.
ValueIds needs_of(const Graph& whole, const std::vector<Node>& nodes, const ValueIds& outputs) {
  std::unordered_set<ValueId> known{kNoValue};
  ValueIds needs;
  const auto read = [&](ValueId id) {
    if (known.insert(id).second && whole.constant(id) == nullptr) needs.push_back(id);
  };
  for (const Node& node : nodes) {
    std::ranges::for_each(node.inputs, read);
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  std::ranges::for_each(outputs, read);
  return needs;
}

// Constants that `source` does not hold, and that a plan therefore keeps alive by itself.
size_t own_constant_bytes(const Graph& graph, const Graph& source) {
  std::unordered_set<const Storage*> counted;
  for (const Value& value : source.values) {
    if (value.constant) counted.insert(value.constant->storage().get());
  }
  size_t bytes = 0;
  for (const Value& value : graph.values) {
    if (value.constant && counted.insert(value.constant->storage().get()).second)
      bytes += value.constant->bytes();
  }
  return bytes;
}

const Block* block_of(const Tensor& tensor) { return dynamic_cast<const Block*>(tensor.storage().get()); }

// Constants that loading and folding have made stay in memory even once they are packed.
size_t heap_constant_bytes(const Graph& graph) {
  std::unordered_set<const Block*> counted{nullptr};
  size_t bytes = 0;
  for (const Value& value : graph.values) {
    const Block* block = value.constant ? block_of(*value.constant) : nullptr;
    if (counted.insert(block).second) bytes += block->size();
  }
  return bytes;
}

// Constants in the model's file take memory only if a node reads them there.
size_t mapped_constant_bytes(const Graph& graph) {
  std::set<std::pair<const std::byte*, size_t>> counted;
  size_t bytes = 0;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      const Tensor* constant = graph.constant(id);
      if (constant == nullptr || block_of(*constant) != nullptr) continue;
      if (counted.emplace(constant->data(), constant->bytes()).second) bytes += constant->bytes();
    }
  }
  return bytes;
}

}  // namespace

std::vector<GraphPtr> split_graph(const Graph& graph, size_t most_nodes) {
  std::vector<GraphPtr> pieces;
  ValueIds outputs = graph.outputs;
  for (size_t end = graph.nodes.size(); end > 0;) {
    const size_t begin = end - std::min(end, most_nodes);
    std::vector<Node> nodes(graph.nodes.begin() + begin, graph.nodes.begin() + end);
    ValueIds inputs = begin == 0 ? graph.inputs : needs_of(graph, nodes, outputs);
    pieces.push_back(std::make_shared<Graph>(extract(graph, std::move(nodes), inputs, outputs)));
    outputs = std::move(inputs);
    end = begin;
  }
  std::ranges::reverse(pieces);
  return pieces;
}

Stage::Stage(const Graph& graph, const Tensors& inputs, PlanHost& host, size_t band_bytes) {
  auto [whole, stages, pinned] = specialise(graph, inputs, host);
  for (const Tensor& input : inputs) input_types_.push_back(input.type());
  for (const size_t index : pinned) pinned_.emplace_back(index, inputs[index].clone());

  std::vector<Node> planned;
  std::vector<Node> later;
  for (size_t index = 0; index < whole.nodes.size(); ++index) {
    Node& node = whole.nodes[index];
    if (stages[index] == Specialised::Stage::Evaluated) {
      Evaluator evaluator = lower(whole, node, host, /*shapes_only=*/false).evaluator;
      evaluations_.push_back({std::move(node), std::move(evaluator)});
    } else {
      (stages[index] == Specialised::Stage::Now ? planned : later).push_back(std::move(node));
    }
  }
  const ValueIds handed_on = later.empty() ? whole.outputs : needs_of(whole, later, whole.outputs);
  if (!later.empty())
    rest_ = std::make_shared<Graph>(extract(whole, std::move(later), handed_on, whole.outputs));

  // The values that the plan gives come first among those carried; only they have types yet.
  Numbering carried;
  for (const Evaluation& evaluation : evaluations_) carried(evaluation.node.inputs);
  for (const ValueId id : handed_on) {
    if (whole.values[id].type) carried(id);
  }
  Graph now = extract(whole, std::move(planned), whole.inputs, carried.ids());
  for (Evaluation& evaluation : evaluations_) {
    evaluation.node.inputs = carried(evaluation.node.inputs);
    evaluation.node.outputs = carried(evaluation.node.outputs);
  }
  handed_on_ = carried(handed_on);
  carried_count_ = carried.ids().size();

  if (host.options().optimize != Optimize::Off) {
    rewrite(now, host);
    schedule(now);
  }
  plan_within_limit(now, inputs, host, band_bytes);

  footprint_ = kBytesPerNode * (1 + plan_->steps().size()) + own_constant_bytes(plan_->graph(), graph);
  if (rest_) footprint_ += kBytesPerNode * rest_->nodes.size() + own_constant_bytes(*rest_, graph);
}

void Stage::plan_within_limit(const Graph& graph, const Tensors& inputs, PlanHost& host, size_t band_bytes) {
  constexpr size_t kFinestBand = 1024;
  constexpr size_t kProgramBytes = size_t{40} << 20;  // code, libraries and stacks
  constexpr size_t kAmpleScratch = size_t{16} << 20;
  const size_t limit = host.options().memory_limit;
  const bool may_divide = host.options().optimize != Optimize::Off;
  // A limit too small to be meant for the whole process is left mostly to the model.
  const auto with_program = [&](size_t bytes) { return bytes + std::min(kProgramBytes, bytes / 4); };
  size_t input_bytes = 0;
  for (const Tensor& input : inputs) input_bytes += input.bytes();

  // If the weights alone break the limit, so would packing them to learn the exact need.
  const size_t heap_bytes = heap_constant_bytes(graph);
  const size_t weight_bytes = heap_bytes + mapped_constant_bytes(graph);
  const size_t room = std::max(limit, kProgramBytes);
  const bool weights_overflow = with_program(weight_bytes) > room;

  size_t least = SIZE_MAX;
  do {
    Graph divided = graph;
    if (may_divide) run_in_bands(divided, host, band_bytes);
    const size_t node_bytes = kBytesPerNode * divided.nodes.size();
    size_t bytes = input_bytes + node_bytes;
    // Preparing kernels for absurd sizes could itself exhaust the memory.
    if (const size_t rough = unshared_peak(divided); rough / 8 > available_memory() || weights_overflow) {
      bytes += rough + weight_bytes + heap_bytes + kAmpleScratch;
    } else {
      host.forget_packed();
      const Placement& placement = plan_.emplace(std::move(divided), host).placement();
      bytes += placement.arena_bytes + host.packed_bytes();
      bytes += heap_constant_bytes(plan_->graph()) + mapped_constant_bytes(plan_->graph());
      for (const size_t result : placement.result_bytes) bytes += result;
      memory_bytes_ = with_program(bytes);
      if (memory_bytes_ <= limit) return;
    }
    least = std::min(least, with_program(bytes));
    // With finer bands, the nodes themselves would fill the memory.
    if (node_bytes > kBytesPerNode * graph.nodes.size() + room / 4) break;
  } while (may_divide && (band_bytes /= 3) >= kFinestBand);

  // Rounded up, so that the figure can be given as the limit.
  fail(Fault::Run, "the run needs {} of memory, but the limit is {}; {}", format_bytes(least + least / 20),
       format_bytes(limit),
       may_divide ? "raise --memory-limit or use smaller inputs"
                  : "raise --memory-limit or leave out --optimize off");
}

bool Stage::accepts(const Tensors& inputs) const {
  return std::ranges::equal(inputs, input_types_, {}, &Tensor::type) &&
         std::ranges::all_of(pinned_, [&](const auto& pin) { return inputs[pin.first] == pin.second; });
}

Tensors Stage::run(const Tensors& inputs, BlockPool& pool, const StepObserver& observer) const {
  Tensors carried = plan_->run(inputs, pool, observer);
  carried.resize(carried_count_);
  for (const Evaluation& evaluation : evaluations_) {
    const Node& node = evaluation.node;
    Tensors operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? Tensor() : carried[id]);
    const double start = now();
    const Tensors results = with_context(
        [&] { return describe(node); }, [&] { return call_evaluator(evaluation.evaluator, node, operands); });
    StepInfo step{node.op, "evaluate", node.origins};
    std::vector<StepResult> reported;
    for (size_t index = 0; index < results.size(); ++index) {
      if (node.outputs[index] == kNoValue) continue;
      carried[node.outputs[index]] = results[index];
      step.outputs.push_back(results[index].type());
      reported.push_back({.tensor = results[index]});
    }
    if (observer) observer(step, start, now(), reported);
  }
  Tensors outputs;
  for (const ValueId id : handed_on_) outputs.push_back(carried[id]);
  return outputs;
}

PlanInfo Stage::info() const {
  PlanInfo info{{},
                plan_->placement().arena_bytes,
                plan_->placement().live_peak_bytes,
                memory_bytes_,
                rest_ ? rest_->nodes.size() : 0};
  for (size_t step = 0; step < plan_->steps().size(); ++step) {
    if (plan_->steps()[step].kernel) info.steps.push_back(plan_->describe_step(step));
  }
  for (const auto& [node, evaluator] : evaluations_)
    info.steps.push_back({node.op, "evaluate", node.origins});
  return info;
}

}  // namespace onnxrun
