#include "graph_builder.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "core/convert.h"
#include "optimize/shapes/specialise.h"
#include "plan_verifier.h"
#include "support/samples.h"

namespace onnxrun::testing {

Options options_for(Optimize level) { return {.optimize = level, .memory_limit = size_t{1} << 30}; }

Range seeds(int64_t usual_count) {
  Range range{0, usual_count};
  if (const char* text = std::getenv("ONNXRUN_SEEDS")) {
    char dash = 0;
    std::istringstream(text) >> range.begin >> dash >> range.end;
    ++range.end;
  }
  return range;
}

Tensor GraphBuilder::random_tensor(const Shape& shape, float scale) {
  std::vector<float> values = random_floats(element_count(shape), random_());
  for (float& value : values) value *= scale;
  return Tensor::of(shape, values);
}

ValueId GraphBuilder::input(Tensor tensor) {
  graph_.inputs.push_back(graph_.add_value({.type = tensor.type()}));
  inputs_.push_back(std::move(tensor));
  return graph_.inputs.back();
}

void GraphBuilder::plant(float value) {
  const size_t index = random_() % 2 == 0 ? 0 : random_() % inputs_.size();
  Tensor& input = inputs_[index];
  // Whether a filter is multiplied by the padding, and makes NaN of it, differs among all engines.
  const auto filters = [&](const Node& node) {
    return node.op == "Conv" && node.inputs[1] == graph_.inputs[index];
  };
  if (input.dtype() != DataType::Float32 || input.count() == 0 || std::ranges::any_of(graph_.nodes, filters))
    return;
  std::vector<float> values = values_as<float>(input);
  values[random_() % values.size()] = value;
  input = Tensor::of(input.shape(), values);
}

ValueId GraphBuilder::input(const Shape& shape, float scale) { return input(random_tensor(shape, scale)); }
ValueId GraphBuilder::weights(const Shape& shape, float scale) {
  return constant(random_tensor(shape, scale));
}

ValueId GraphBuilder::operator()(std::string op, ValueIds inputs, Attributes attributes, int opset) {
  Graph single;
  Tensors operands;
  ValueIds own;
  for (const ValueId id : inputs) {
    if (const auto known = known_.find(id); known != known_.end()) {
      own.push_back(single.add_constant(known->second));
      continue;
    }
    own.push_back(id == kNoValue ? id : single.add_value(graph_.values[id]));
    if (id == kNoValue || graph_.constant(id) != nullptr) continue;
    single.inputs.push_back(own.back());
    operands.push_back(Tensor::zeros(graph_.type(id).dtype, shape(id)));
  }
  single.outputs = {single.add_node(op, own, attributes, opset)};
  Host host(options_for(Optimize::Off));
  Trace trace;
  const Graph typed = specialise(single, operands, {}, trace, host).graph;

  const ValueId output = graph_.add_node(std::move(op), std::move(inputs), std::move(attributes), opset);
  graph_.values[output].type = typed.values[typed.outputs[0]].type;
  if (const Tensor* constant = typed.constant(typed.outputs[0])) known_[output] = *constant;
  graph_.nodes.back().origins = {format("v{}", output)};
  return output;
}

ValueIds GraphBuilder::dynamic_quantize(ValueId x) {
  (*this)("DynamicQuantizeLinear", {x});
  ValueIds& outputs = graph_.nodes.back().outputs;
  for (const DataType dtype : {DataType::Float32, DataType::UInt8})
    outputs.push_back(graph_.add_value({.type = TensorType{dtype, {}}}));
  return outputs;
}

ValueId GraphBuilder::sizes(ValueId x, int64_t begin, int64_t end) {
  return (*this)("Slice", {(*this)("Shape", {x}), ints({begin}), ints({end})});
}

Tensors GraphBuilder::inputs_resized(const std::map<int64_t, int64_t>& sizes) {
  Tensors resized;
  for (const Tensor& input : inputs_) {
    Shape shape = input.shape();
    for (int64_t& size : shape) size = sizes.contains(size) ? sizes.at(size) : size;
    if (shape == input.shape() || input.dtype() != DataType::Float32) {
      resized.push_back(input);
      continue;
    }
    float scale = 0;
    for (const float value : input.values<float>()) scale = std::max(scale, std::abs(value));
    resized.push_back(random_tensor(shape, scale));
  }
  return resized;
}

std::string GraphBuilder::listing() const {
  std::string text;
  for (const Node& node : graph_.nodes) {
    text += format("v{} {} = {}@{}", node.outputs[0], graph_.type(node.outputs[0]), node.op, node.opset);
    for (const ValueId id : node.inputs) {
      const Tensor* constant = graph_.constant(id);
      if (id == kNoValue) {
        text += " _";
      } else if (constant != nullptr && constant->dtype() == DataType::Int64) {
        text += format(" {}", values_as<int64_t>(*constant));
      } else {
        text += format(" {}{}{}", constant != nullptr ? "c" : "v", id, shape(id));
      }
    }
    for (const auto& [name, value] : node.attributes) {
      text += " " + name;
      if (const auto* number = std::get_if<int64_t>(&value)) text += format("={}", *number);
      if (const auto* list = std::get_if<Ints>(&value)) text += format("={}", *list);
      if (const auto* word = std::get_if<std::string>(&value)) text += format("={}", *word);
    }
    text += "\n";
  }
  return text + format("outputs {}", Ints(graph_.outputs.begin(), graph_.outputs.end()));
}

Outcome run_checked(const GraphBuilder& builder, Optimize level, size_t band_bytes) {
  Engine engine(options_for(level), band_bytes);
  const GraphPtr graph = engine.simplify(builder.graph());
  const auto stage = engine.stage_for(graph, builder.inputs());
  const Plan& plan = stage->plan();
  check_well_formed(plan.graph());
  EXPECT_EQ(find_placement_fault(plan.graph(), plan.steps(), plan.placement()), "");

  Outcome outcome{engine.run(graph, builder.inputs()), stage->info()};
  EXPECT_TRUE(engine.run(graph, builder.inputs()) == outcome.outputs) << "a second run gives other bytes";
  return outcome;
}

std::optional<Tensors> plain_outputs(const Graph& graph, const Tensors& inputs) {
  try {
    Engine engine(options_for(Optimize::Off));
    return engine.run(engine.simplify(graph), inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string find_difference(const Tensors& actual, const Tensors& expected) {
  constexpr double kTolerance = 2e-4;  // of the largest magnitude in the tensor, or of 1
  for (size_t index = 0; index < expected.size(); ++index) {
    if (actual.at(index).type() != expected[index].type()) {
      return format("output {} is {}, not {}", index, actual[index].type(), expected[index].type());
    }
    const std::vector<double> got = values_as<double>(actual[index]);
    const std::vector<double> want = values_as<double>(expected[index]);
    double largest = 1;
    for (const double value : want)
      largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    for (size_t i = 0; i < want.size(); ++i) {
      if (got[i] == want[i] || std::abs(got[i] - want[i]) <= kTolerance * largest) continue;
      if (std::isnan(got[i]) && std::isnan(want[i])) continue;
      return format("element {} of output {} is {}, not {}", i, index, got[i], want[i]);
    }
  }
  return "";
}

}  // namespace onnxrun::testing
