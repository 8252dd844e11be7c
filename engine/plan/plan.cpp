#include "plan/plan.h"

#include <algorithm>

#include "core/system/deadline.h"
#include "ops/op.h"

#ifdef ONNXRUN_CHECKED
#include <sanitizer/asan_interface.h>
#endif

namespace onnxrun {

using Space = Address::Space;

namespace {

// Replaces a constant that lies unaligned in the file by a copy that all plans share.
void align_constant(Graph& graph, ValueId& id, Host& host) {
  const Tensor* constant = graph.constant(id);
  if (constant == nullptr || constant->is_aligned()) return;
  const auto copy =
      host.pack(*constant, "aligned", [&] { return std::make_shared<const Tensor>(constant->clone()); });
  id = graph.add_constant(*static_cast<const Tensor*>(copy.get()));
}

}  // namespace

// The blocks of one run.
struct Plan::Memory {
  const Plan& plan;
  const Tensors& inputs;
  std::shared_ptr<const Block> arena;
  std::vector<std::shared_ptr<const Block>> results;

  std::byte* pointer(ValueId id) const {
    if (id == kNoValue) return nullptr;
    const Address& address = plan.placement_.values[id];
    if (address.space == Space::Arena) return arena->data() + address.offset;
    if (address.space == Space::Result) return results[address.index]->data() + address.offset;
    return const_cast<std::byte*>(source(address).data()) + address.offset;
  }

  const Tensor& source(const Address& address) const {
    return address.space == Space::Input ? inputs[address.index] : *plan.graph_.constant(address.index);
  }

  Tensor tensor(ValueId id) const {
    const Address& address = plan.placement_.values[id];
    const TensorType& type = plan.graph_.type(id);
    if (address.space == Space::Arena) return {type, pointer(id), nullptr};
    if (address.space == Space::Result) return {type, pointer(id), results[address.index]};
    return type.kind == Kind::Tensor ? Tensor(type, pointer(id), source(address).storage()) : source(address);
  }

  // Under AddressSanitizer, all of the arena but the operands of this step is out of bounds.
  void expose_only([[maybe_unused]] size_t step) const {
#ifdef ONNXRUN_CHECKED
    ASAN_POISON_MEMORY_REGION(arena->data(), arena->size());
    ASAN_UNPOISON_MEMORY_REGION(arena->data() + plan.placement_.scratch_offsets[step],
                                plan.steps_[step].scratch_bytes);
    const Node& node = plan.graph_.nodes[step];
    for (const ValueIds* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id == kNoValue || plan.placement_.values[id].space != Space::Arena) continue;
        ASAN_UNPOISON_MEMORY_REGION(pointer(id), plan.graph_.type(id).bytes());
      }
    }
#endif
  }
};

Plan::Plan(Graph graph, Host& host) : graph_(std::move(graph)) {
  steps_.reserve(graph_.nodes.size());
  for (size_t step = 0; step < graph_.nodes.size(); ++step) {
    with_context([&] { return describe(graph_.nodes[step]); }, [&] { prepare_step(step, host); });
    check_deadline();
  }
  for (ValueId& id : graph_.outputs) align_constant(graph_, id, host);
  placement_ = place_values(graph_, steps_);
}

void Plan::prepare_step(size_t step, Host& host) {
  Node& node = graph_.nodes[step];
  Lowering& lowering = steps_.emplace_back(lower(graph_, node, host, /*shapes_only=*/false));
  lowering.divider = nullptr;

  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index] == kNoValue) continue;
    const TensorType& planned = graph_.type(node.outputs[index]);
    require(index < lowering.outputs.size() && lowering.outputs[index] == planned &&
                (lowering.kernel || lowering.view_offset || planned.count() == 0),
            "internal error: no kernel gives {}; --optimize off may avoid this", planned);
  }
  if (!lowering.kernel) lowering.scratch_bytes = 0;

  for (const size_t index : lowering.packed_inputs) node.inputs[index] = kNoValue;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (std::ranges::count(lowering.unaligned_inputs, index) == 0)
      align_constant(graph_, node.inputs[index], host);
  }
}

Tensors Plan::run(const Tensors& inputs, BlockPool& pool, const StepObserver& observer) const {
  Memory memory{*this, inputs};
  for (const size_t bytes : placement_.result_bytes) memory.results.push_back(pool.take_result(bytes));
  memory.arena = pool.take_arena(placement_.arena_bytes);

  std::vector<std::byte*> sources;
  std::vector<std::byte*> targets;
  const auto locate = [&](const ValueIds& ids, std::vector<std::byte*>& pointers) {
    pointers.clear();
    for (const ValueId id : ids) pointers.push_back(memory.pointer(id));
  };
  for (size_t step = 0; step < steps_.size(); ++step) {
    if (!steps_[step].kernel) continue;
    const Node& node = graph_.nodes[step];
    locate(node.inputs, sources);
    locate(node.outputs, targets);
    memory.expose_only(step);
    const double start = observer ? now() : 0;
    with_context(
        [&] { return describe(node); },
        [&] {
          check_deadline();
          steps_[step].kernel({sources, targets, memory.arena->data() + placement_.scratch_offsets[step]});
        });
    if (observer) report(step, start, memory, observer);
  }

  Tensors outputs;
  for (const ValueId id : graph_.outputs) outputs.push_back(memory.tensor(id).aligned());
  return outputs;
}

void Plan::report(size_t step, double start, const Memory& memory, const StepObserver& observer) const {
  const double end = now();
  std::vector<StepResult> results;
  for (const ValueId id : graph_.nodes[step].outputs) {
    if (id != kNoValue)
      results.push_back({graph_.values[id].name, graph_.values[id].layout, memory.tensor(id)});
  }
  observer(describe_step(step), start, end, results);
}

StepInfo Plan::describe_step(size_t step) const {
  const Node& node = graph_.nodes[step];
  StepInfo info{node.op, steps_[step].kernel_name, node.origins, {}, steps_[step].flops};
  for (const ValueId id : node.outputs) {
    if (id != kNoValue) info.outputs.push_back(graph_.type(id));
  }
  return info;
}

}  // namespace onnxrun
