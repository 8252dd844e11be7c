// If and Loop.
#include <algorithm>

#include "ops/control/body.h"
#include "ops/control/stack.h"

namespace onnxrun {
namespace {

const GraphPtr& read_branch(OpContext& op, std::string_view name) {
  const GraphPtr& branch = op.attribute<GraphPtr>(name);
  require(std::ssize(branch->inputs) == op.node().captures, "{} may not have inputs", name);
  require(branch->outputs.size() == op.output_count(), "the node has {} outputs, but {} gives {}",
          op.output_count(), name, branch->outputs.size());
  return branch;
}

// The chosen branch takes the node's place, and is optimised together with what surrounds it.
void if_else(OpContext& op) {
  const GraphPtr& then_branch = read_branch(op, "then_branch");
  const GraphPtr& else_branch = read_branch(op, "else_branch");
  op.expand(is_true(op.value(0)) ? then_branch : else_branch);
}

void loop(OpContext& op) {
  const bool has_limit = op.has_input(0);
  const bool has_condition = op.has_input(1);
  if (has_limit) {
    require(op.dtype(0) == DataType::Int64 && op.count(0) == 1,
            "the trip count must be a single int64, but is {}", op.type(0));
  }
  const size_t carried = std::max<size_t>(op.input_count(), 2) - 2;
  require(carried <= op.output_count(), "the loop carries {} values, but the node has only {} outputs",
          carried, op.output_count());
  const Body body(op, 2 + carried, 1);
  // Some exporters declare the counter and the condition as lists of one, and rely on that.
  const Shape counter_shape(std::min<int64_t>(body.declared_input(0).rank(), 1), 1);
  const Shape condition_shape(std::min<int64_t>(body.declared_input(1).rank(), 1), 1);

  op.evaluate([=](const Tensors& inputs) {
    const int64_t limit = has_limit ? *inputs[0].data<int64_t>() : INT64_MAX;
    // The condition, then the carried values.
    Tensors state{has_condition ? inputs[1] : Tensor::of<bool>(condition_shape, {true})};
    for (size_t index = 0; index < carried; ++index) state.push_back(inputs[2 + index]);
    Stacks stacks;
    Tensor counter;
    const auto trip = body.trips(inputs);
    const auto run_trip = [&] {
      Tensors arguments;
      arguments.reserve(inputs.size());
      // The body may have handed the counter on.
      if (counter.storage().use_count() != 1) counter = Tensor::uninitialized(DataType::Int64, counter_shape);
      *counter.mutable_data<int64_t>() = stacks.height();
      arguments.push_back(counter);
      std::ranges::copy(state, std::back_inserter(arguments));
      return trip(std::move(arguments));
    };

    while (stacks.height() < limit && is_true(state[0])) {
      state = run_trip();
      stacks.push(std::span(state).subspan(1 + carried));
      state.resize(1 + carried);
    }
    const Tensors scans = stacks.height() > 0 ? stacks.finish() : body.empty_stacks(1 + carried, run_trip);
    state.erase(state.begin());
    state.insert(state.end(), scans.begin(), scans.end());
    return state;
  });
}

const OperatorRows kRows{{"If", 1, 1, if_else}, {"Loop", 1, kVariadic, loop}};

}  // namespace
}  // namespace onnxrun
