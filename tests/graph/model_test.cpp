#include "graph/model.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "graph/onnx/parse.h"

namespace onnxrun {
namespace {

using ::testing::ElementsAre;

Model parse_graph(const std::string& graph) {
  const std::string text = "ir_version: 10 opset_import { version: 21 } graph { " + graph + " }";
  return parse_model(as_bytes(text), nullptr, "model.prototxt", {});
}

const Graph& subgraph(const Node& node, const char* name) { return *node.attributes.get<GraphPtr>(name); }

TEST(Model, LargeWeightsStayInTheFileAndSmallOnesAreAligned) {
  const auto file = map_file("models/ssdcnet/cells.onnx", Fault::Model);
  const Model model = parse_model(file->bytes(), file, "cells.onnx", {});
  size_t mapped_bytes = 0;
  for (const Value& value : model.graph.values) {
    if (!value.constant) continue;
    const bool is_mapped = value.constant->storage() == file;
    EXPECT_TRUE(is_mapped || value.constant->is_aligned());
    if (is_mapped) mapped_bytes += value.constant->bytes();
  }
  EXPECT_GT(mapped_bytes, model.weight_bytes * 0.95);
  EXPECT_GT(mapped_bytes, file->bytes().size() * 0.8);
}

TEST(Model, EveryTruncationIsRefused) {
  const auto file = map_file("models/ssdcnet/cells.onnx", Fault::Model);
  const Bytes bytes = file->bytes();
  for (size_t size = 0; size < bytes.size() - 1000; size += 1 + size / 8) {
    EXPECT_THROW(parse_model(bytes.first(size), file, "cells.onnx", {}), Error) << size;
  }
}

TEST(Model, DescribesDeclaredTypes) {
  const Model model = parse_graph(R"(
      input { name: "a" type { tensor_type { elem_type: 1 shape {
          dim { dim_param: "batch" } dim { dim_value: 3 } dim { dim_value: -1 } dim {} dim { dim_value: 0 } } } } }
      input { name: "b" type { optional_type { elem_type { sequence_type { elem_type {
          tensor_type { elem_type: 7 } } } } } } }
      output { name: "a" type { tensor_type { elem_type: 1 shape { dim { dim_param: "n" } dim { dim_value: 3 } } } } })");
  EXPECT_EQ(describe_type(model.inputs[0]), "float32[batch, 3, ?, ?, 0]");
  EXPECT_EQ(describe_type(model.inputs[1]), "optional sequence of int64[...]");
  EXPECT_THAT(model.graph.declared_outputs, ElementsAre(TensorType{DataType::Float32, {0, 3}}));
}

TEST(Model, EachSubgraphTakesAllCapturesAndSharesConstants) {
  const Model model = parse_graph(R"(
      input { name: "c" } input { name: "a" } input { name: "b" } output { name: "y" }
      initializer { name: "w" data_type: 1 float_data: 2 }
      node { op_type: "If" input: "c" output: "y"
             attribute { name: "then_branch" g { output { name: "b" } } }
             attribute { name: "else_branch" g {
                 node { op_type: "Add" input: "a" input: "w" output: "r" } output { name: "r" } } } })");
  const Node& node = model.graph.nodes.at(0);
  const ValueIds& inputs = model.graph.inputs;
  EXPECT_EQ(node.captures, 2);
  EXPECT_THAT(node.inputs, ElementsAre(inputs[0], inputs[2], inputs[1]));
  EXPECT_THAT(node.origins, ElementsAre("y"));

  const Graph& first = subgraph(node, "then_branch");
  const Graph& second = subgraph(node, "else_branch");
  ASSERT_EQ(first.inputs.size(), 2);
  ASSERT_EQ(second.inputs.size(), 2);
  EXPECT_EQ(first.outputs[0], first.inputs[0]);
  EXPECT_EQ(second.nodes[0].inputs[0], second.inputs[1]);
  EXPECT_NE(second.constant(second.nodes[0].inputs[1]), nullptr);
  for (const Graph* graph : {&model.graph, &first, &second}) check_well_formed(*graph);
}

}  // namespace
}  // namespace onnxrun
