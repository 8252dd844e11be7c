#include "plan/plan.h"

#include <algorithm>
#include <array>

#include "core/system/deadline.h"
#include "ops/op.h"
#include "optimize/shapes/trace.h"

#ifdef ONNXRUN_CHECKED
#include <sanitizer/asan_interface.h>
#endif

namespace onnxrun {

using Space = Address::Space;

namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  return std::less()(a.data(), b.data() + b.bytes()) && std::less()(b.data(), a.data() + a.bytes());
}

}  // namespace

// The blocks of one run.
struct Plan::Memory {
  struct Result {
    std::byte* data = nullptr;
    std::shared_ptr<const Storage> storage;
  };

  const Plan& plan;
  const Tensors& inputs;
  const Charge charge;
  std::shared_ptr<const Block> arena;
  std::vector<Result> results;

  Memory(const Plan& owner, const Tensors& given, const Call& call)
      : plan(owner), inputs(given), charge(plan.boundary_bytes_), results(plan.placement_.results.size()) {
    for (size_t output = 0; output < call.destinations.size(); ++output)
      direct(plan.graph_.outputs[output], call.destinations[output]);
    for (size_t index = 0; index < results.size(); ++index) {
      if (results[index].data != nullptr) continue;
      const ResultBlock& wanted = plan.placement_.results[index];
      const auto block = wanted.extended_input
                             ? call.pool.extend(inputs[*wanted.extended_input], wanted.bytes)
                             : call.pool.take_result(wanted.bytes);
      results[index] = {block->data(), block};
    }
    arena = call.pool.take_arena(plan.placement_.arena_bytes);
  }

  // Has an output computed in the caller's memory, if it fills a result block by itself.
  void direct(ValueId id, Tensor destination) {
    const Address& address = plan.placement_.values[id];
    if (address.space != Space::Result || destination.type() != plan.graph_.type(id) ||
        !destination.is_aligned() || destination.bytes() != plan.placement_.results[address.index].bytes ||
        std::ranges::any_of(inputs, [&](const Tensor& input) { return overlap(input, destination); })) {
      return;
    }
    results[address.index] = {destination.mutable_data(), destination.storage()};
  }

  std::byte* pointer(ValueId id) const {
    if (id == kNoValue) return nullptr;
    const Address& address = plan.placement_.values[id];
    if (address.space == Space::Arena) return arena->data() + address.offset;
    if (address.space == Space::Result) return results[address.index].data + address.offset;
    return const_cast<std::byte*>(source(address).data()) + address.offset;
  }

  const Tensor& source(const Address& address) const {
    return address.space == Space::Input ? inputs[address.index] : plan.constants_[address.index];
  }

  Tensor tensor(ValueId id) const {
    const Address& address = plan.placement_.values[id];
    const TensorType& type = plan.graph_.type(id);
    if (address.space == Space::Arena) return {type, pointer(id), nullptr};
    if (address.space == Space::Result) return {type, pointer(id), results[address.index].storage};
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

Plan::Plan(Graph graph, Host& host)
    : graph_(std::move(graph)),
      charge_(std::make_shared<const Charge>(kBytesPerNode * graph_.nodes.size())),
      steps_(graph_.nodes.size()),
      constants_(graph_.values.size()) {
  for (size_t step = 0; step < steps_.size(); ++step) prepare_step(step, host);
  place(host);
}

void Plan::rebind(const Trace& trace, Host& host) {
  if (varying_.empty()) varying_ = varying_values(graph_);
  std::vector<bool> changed(graph_.values.size());
  for (const ValueId id : varying_) {
    changed[id] = trace.update(graph_.values[id]);
    if (changed[id]) constants_[id] = {};
  }
  const auto has_changed = [&](ValueId id) { return id != kNoValue && changed[id]; };
  for (size_t step = 0; step < steps_.size(); ++step) {
    const Node& node = graph_.nodes[step];
    if (std::ranges::any_of(node.inputs, has_changed) || std::ranges::any_of(node.outputs, has_changed))
      prepare_step(step, host);
  }
  place(host);
}

void Plan::prepare_step(size_t step, Host& host) {
  const Node& node = graph_.nodes[step];
  Lowering& lowering = steps_[step];
  const auto prepare = [&] {
    lowering = lower(graph_, node, host, /*shapes_only=*/false);
    lowering.divider = nullptr;
    if (!lowering.kernel) lowering.scratch_bytes = 0;
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index] == kNoValue) continue;
      const TensorType& planned = graph_.type(node.outputs[index]);
      const bool is_given = lowering.kernel || lowering.view_offset || planned.count() == 0;
      if (index >= lowering.outputs.size() || lowering.outputs[index] != planned || !is_given) {
        fail(Fault::Model, Cure{"optimize", "off"}, "internal error: no kernel gives {}", planned);
      }
    }
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (std::ranges::count(lowering.packed_inputs, index) == 0)
        keep_constant(node.inputs[index], std::ranges::count(lowering.unaligned_inputs, index) != 0, host);
    }
  };
  with_context([&] { return describe(node); }, prepare);
  check_deadline();
}

void Plan::keep_constant(ValueId id, bool may_be_unaligned, Host& host) {
  if (id == kNoValue || !graph_.values[id].is_constant()) return;
  Tensor& kept = constants_[id];
  if (kept.kind() == Kind::None || !(may_be_unaligned || kept.is_aligned()))
    kept = host.resident(graph_.values[id], may_be_unaligned);
}

void Plan::place(Host& host) {
  for (const ValueId id : graph_.outputs) keep_constant(id, false, host);
  placement_ = place_values(graph_, steps_, planner_);
  boundary_bytes_ = 0;
  for (const ValueId id : graph_.inputs) boundary_bytes_ += graph_.type(id).bytes();
  for (const ResultBlock& result : placement_.results) boundary_bytes_ += result.bytes;
}

Tensors Plan::run(const Tensors& inputs, const Call& call) const {
  const Memory memory(*this, inputs, call);
  const StepObserver& observer = call.observer;
  // A loop's body runs too often to allocate for this.
  std::array<std::byte*, 32> on_stack;
  std::vector<std::byte*> on_heap;
  for (size_t step = 0; step < steps_.size(); ++step) {
    if (!steps_[step].kernel) continue;
    const Node& node = graph_.nodes[step];
    const size_t count = node.inputs.size() + node.outputs.size();
    if (count > on_stack.size()) on_heap.resize(count);
    const std::span sources(count > on_stack.size() ? on_heap.data() : on_stack.data(), node.inputs.size());
    const std::span targets(sources.data() + sources.size(), node.outputs.size());
    const auto locate = [&](ValueId id) { return memory.pointer(id); };
    std::ranges::transform(node.inputs, sources.begin(), locate);
    std::ranges::transform(node.outputs, targets.begin(), locate);
    for (const size_t index : steps_[step].packed_inputs) sources[index] = nullptr;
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
  outputs.reserve(graph_.outputs.size());
  for (const ValueId id : graph_.outputs) {
    if (Tensor& output = outputs.emplace_back(memory.tensor(id)); !output.is_aligned())
      output = output.clone();
  }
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
