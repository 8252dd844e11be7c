#include "ops/control/body.h"

#include "core/system/deadline.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {

Body::Body(OpContext& op, size_t inputs, size_t hidden_outputs)
    : graph_(op.attribute<GraphPtr>("body")), captures_(op.node().captures) {
  require(graph_->inputs.size() == inputs + captures_, "the body must take {} inputs, but takes {}", inputs,
          graph_->inputs.size() - captures_);
  require(graph_->outputs.size() == hidden_outputs + op.output_count(),
          "the body must give {} outputs, but gives {}", hidden_outputs + op.output_count(),
          graph_->outputs.size());
  trip_ = op.subgraph("body");
}

std::function<Tensors(Tensors)> Body::trips(const Tensors& node_inputs) const {
  return [this, &node_inputs, lifted = std::optional<Tensors>()](Tensors inputs) mutable {
    check_deadline();
    inputs.insert(inputs.end(), node_inputs.end() - captures_, node_inputs.end());
    return trip_(std::move(inputs), lifted);
  };
}

TensorType Body::declared_input(size_t index) const {
  return index < graph_->declared_inputs.size() ? graph_->declared_inputs[index] : TensorType{};
}

TensorType Body::declared_output(size_t index) const {
  return index < graph_->declared_outputs.size() ? graph_->declared_outputs[index] : TensorType{};
}

Tensors Body::empty_stacks(size_t first, const std::function<Tensors()>& trial) const {
  Tensors stacks;
  Tensors tried;
  for (size_t index = first; index < graph_->outputs.size(); ++index) {
    TensorType row = declared_output(index);
    const bool has_dtype = row.dtype != DataType::Undefined;
    if (!has_dtype || row.count() == 0) {
      try {
        if (tried.empty()) tried = trial();
        row = tried[index].type();
      } catch (const Error&) {
        // The body need not work when there are no trips: it may read a row of an empty tensor.
        if (!has_dtype) throw;
      }
    }
    require(row.kind == Kind::Tensor, "scan output {} must be a tensor, but is {}", index - first, row);
    stacks.push_back(Tensor::zeros(row.dtype, with_axis(row.shape, 0, 0)));
  }
  return stacks;
}

bool is_true(const Tensor& condition) {
  require(condition.dtype() == DataType::Bool && condition.count() == 1,
          "the condition must be a single bool, but is {}", condition.type());
  return *condition.data<uint8_t>() != 0;
}

}  // namespace onnxrun
