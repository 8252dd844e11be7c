// Builds graphs in tests, knowing each value's shape as it goes, and runs them.
#pragma once

#include <map>
#include <random>

#include "runtime/engine.h"

namespace onnxrun::testing {

Options options_for(Optimize level);

// The seeds below `usual_count`, or those that ONNXRUN_SEEDS=FIRST-LAST names.
Range seeds(int64_t usual_count);

class GraphBuilder {
 public:
  explicit GraphBuilder(uint32_t seed = 0) : random_(seed) {}

  // Both are filled from [-scale, scale).
  ValueId input(const Shape& shape, float scale = 1);
  void plant(float value);  // somewhere in an input
  ValueId weights(const Shape& shape, float scale = 1);

  ValueId input(Tensor tensor);
  ValueId constant(Tensor tensor) { return graph_.add_constant(std::move(tensor)); }
  ValueId scalar(float value) { return constant(Tensor::scalar(value)); }
  ValueId ints(const Ints& values) { return constant(Tensor::list(values)); }

  // Throws, and adds nothing, if the operator refuses.
  ValueId operator()(std::string op, ValueIds inputs, Attributes attributes = {}, int opset = 21);

  ValueIds dynamic_quantize(ValueId x);  // its three outputs

  ValueId sizes(ValueId x, int64_t begin, int64_t end);  // of these axes, on whichever call

  Shape shape(ValueId id) const { return graph_.shape(id); }
  int64_t rank(ValueId id) const { return graph_.type(id).rank(); }
  void output(ValueId id) { graph_.outputs.push_back(id); }

  const Graph& graph() const { return graph_; }
  const Tensors& inputs() const { return inputs_; }
  // New inputs, in which each axis of one of these sizes has the other.
  Tensors inputs_resized(const std::map<int64_t, int64_t>& sizes);
  std::string listing() const;

 private:
  Tensor random_tensor(const Shape& shape, float scale);

  std::mt19937 random_;
  Graph graph_;
  Tensors inputs_;
  std::map<ValueId, Tensor> known_;  // computed values that follow from sizes or constants
};

struct Outcome {
  Tensors outputs;
  PlanInfo plan;
};

// Runs the graph twice, and fails the test if the plan is unsound or the two runs differ in any bit.
Outcome run_checked(const GraphBuilder& builder, Optimize level, size_t band_bytes = kUsualBandBytes);

// What a new session gives on the plain path, which has seen no other sizes. Nothing if it refuses.
std::optional<Tensors> plain_outputs(const Graph& graph, const Tensors& inputs);

// Describes the first output that differs by more than rounding, or is empty.
std::string find_difference(const Tensors& actual, const Tensors& expected);

}  // namespace onnxrun::testing
