#include "support/nodes.h"

#include <algorithm>
#include <cstring>

#include "core/convert.h"
#include "ops/op.h"

namespace onnxrun::testing {
namespace {

Tensor dirty(const TensorType& type) {
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  std::fill_n(tensor.mutable_data(), tensor.bytes(), std::byte{0xFF});
  return tensor;
}

Tensor run_expansion(Graph body, const Tensors& inputs) {
  for (size_t index = 0; index < inputs.size(); ++index)
    body.values[body.inputs[index]].constant = inputs[index];
  for (const Node& node : body.nodes) {
    TestNode part{node.op, {}, node.attributes, node.parameters};
    for (const ValueId input : node.inputs)
      part.inputs.push_back(input == kNoValue ? Tensor() : *body.constant(input));
    body.values[node.outputs[0]].constant = part.run();
  }
  return *body.constant(body.outputs[0]);
}

Tensor sliced(const Tensor& tensor, int64_t axis, Range rows) {
  return TestNode{
      "Slice",
      {tensor, Tensor::list(Ints{rows.begin}), Tensor::list(Ints{rows.end}), Tensor::list(Ints{axis})}}
      .run();
}

}  // namespace

Lowering TestNode::lower(bool shapes_only) const {
  Host host;
  Graph graph;
  ValueIds ids;
  for (const Tensor& input : inputs)
    ids.push_back(input.kind() == Kind::None ? kNoValue : graph.add_constant(input));
  graph.add_node(op, ids, attributes);
  graph.nodes[0].parameters = parameters;
  return onnxrun::lower(graph, graph.nodes[0], host, shapes_only);
}

Tensor TestNode::run() const {
  const Lowering lowering = lower();
  if (lowering.expansion) return run_expansion(*lowering.expansion, inputs);
  if (!lowering.results.empty()) return lowering.results[0];
  Tensor output = dirty(lowering.outputs[0]);
  if (lowering.view_offset) {
    std::copy_n(inputs[0].data() + *lowering.view_offset, output.bytes(), output.mutable_data());
  } else if (lowering.kernel) {
    std::vector<std::byte*> pointers;
    for (Tensor input : inputs) pointers.push_back(input.mutable_data());
    std::byte* result = output.mutable_data();
    Tensor scratch = dirty({DataType::UInt8, {static_cast<int64_t>(lowering.scratch_bytes)}});
    lowering.kernel({pointers, {&result, 1}, scratch.mutable_data()});
  }
  return output;
}

Ints Dice::list(int64_t count, int64_t least, int64_t most) {
  Ints values(count);
  for (int64_t& value : values) value = (*this)(least, most);
  return values;
}

Ints Dice::permutation(int64_t count) {
  Ints order = iota(count);
  std::ranges::shuffle(order, random_);
  return order;
}

Tensor Dice::floats(const Shape& shape) {
  return Tensor::of(shape, random_floats(element_count(shape), random_()));
}

Tensor transposed(const Tensor& tensor, const Ints& order) {
  return TestNode{"Transpose", {tensor}, {{"perm", order}}}.run();
}

::testing::AssertionResult tensors_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure()
           << format("the shape is {}, expected {}", actual.shape(), expected.shape());
  }
  return all_close(values_as<float>(actual), values_as<float>(expected), tolerance);
}

int64_t expect_bands_match(TestNode node, const Ints& axes, Dice& dice) {
  Tensor expected = node.run();
  const Strings parsed = node.lower().parsed_attributes;
  int64_t divided = 0;
  for (const int64_t axis : axes) {
    const Divider divider = node.lower(/*shapes_only=*/true).divider;
    if (!divider || expected.count() == 0) break;
    const int64_t begin = dice(0, expected.shape()[axis] - 1);
    const Range rows{begin, dice(begin + 1, expected.shape()[axis])};
    const std::optional<Band> band = divider(axis, rows);
    if (!band) continue;
    for (const Band::Rows& part : band->inputs)
      node.inputs[part.input] = sliced(node.inputs[part.input], part.axis, part.range);
    if (band->parameters) {
      for (const std::string& name : parsed) node.attributes.erase(name);
      node.parameters = band->parameters;
    }
    expected = sliced(expected, axis, rows);
    EXPECT_TRUE(tensors_close(node.run(), expected))
        << "rows " << rows.begin << " to " << rows.end << " of axis " << axis;
    ++divided;
  }
  return divided;
}

}  // namespace onnxrun::testing
