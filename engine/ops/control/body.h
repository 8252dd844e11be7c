// The subgraph that Loop, Scan and SequenceMap run again and again.
#pragma once

#include <functional>
#include <span>

#include "ops/op.h"

namespace onnxrun {

class Body {
 public:
  // The subgraph must take `inputs` values, and give one for each output of the node after its first
  // `hidden_outputs`.
  Body(OpContext& op, size_t inputs, size_t hidden_outputs = 0);

  // Gives the function that runs one trip. The node's own inputs, which must outlive it, supply the outer
  // values that the subgraph reads.
  std::function<Tensors(Tensors)> trips(const Tensors& node_inputs) const;

  // Undefined if the model does not say.
  TensorType declared_input(size_t index) const;
  TensorType declared_output(size_t index) const;

  // What the outputs from `first` on stack up to when there are no trips. If the model leaves their types or
  // sizes open, `trial` runs the subgraph once to find them.
  Tensors empty_stacks(size_t first, const std::function<Tensors()>& trial) const;

 private:
  GraphPtr graph_;
  Trip trip_;
  size_t captures_;
};

// The only element of a condition.
bool is_true(const Tensor& condition);

}  // namespace onnxrun
