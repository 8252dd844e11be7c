// FlexAttention (ai.onnx.preview): attention whose scores and probabilities pass through subgraphs.
#include <cmath>

#include "core/convert.h"
#include "ops/op.h"

namespace onnxrun::flex {
namespace {

enum Input { Q, K, V };

// Passes `value` through the subgraph of that name, if there is one. An If on a constant is inlined, and
// subgraphs take their captures after their own input, so `value` is just one capture more.
ValueId modified(OpContext& op, std::string_view name, Graph& body, ValueId value) {
  if (!op.has_attribute(name)) return value;
  const GraphPtr& subgraph = op.attribute<GraphPtr>(name);
  const int captures = op.node().captures;
  require(std::ssize(subgraph->inputs) == 1 + captures && subgraph->outputs.size() == 1,
          "{} must have one input and one output", name);
  ValueIds inputs = {body.add_constant(Tensor::scalar(true)), value};
  inputs.insert(inputs.end(), body.inputs.end() - captures, body.inputs.end());
  const ValueId result = body.add_node("If", inputs, {{"then_branch", subgraph}, {"else_branch", subgraph}});
  body.nodes.back().captures = 1 + captures;
  return result;
}

void flex_attention(OpContext& op) {
  const DataType dtype = op.common_dtype();
  const Shape& q = op.shape(Q);
  const Shape& k = op.shape(K);
  const Shape& v = op.shape(V);
  require(q.size() == 4 && k.size() == 4 && v.size() == 4 && k == Shape{q[0], v[1], v[2], q[3]} &&
              v[0] == q[0] && k[1] > 0 && q[1] % k[1] == 0,
          "Q {}, K {} and V {} do not fit together as [batch, heads, length, size]", q, k, v);
  if (!Floats::has(dtype) && !is_half(dtype)) refuse_type(dtype);
  const DataType wide = is_half(dtype) ? DataType::Float32 : dtype;  // WidensHalves would widen captures too
  const DataType precision =
      data_type_from_onnx(op.attribute("softmax_precision", static_cast<int64_t>(wide)));
  const double scale = op.has_attribute("scale") ? op.attribute<float>("scale") : 1 / std::sqrt(q[3]);

  Graph body;
  for (size_t index = 0; index < op.node().inputs.size(); ++index) body.inputs.push_back(body.add_value());
  const auto reshape = [&](ValueId value, const Shape& shape) {
    return body.add_node("Reshape", {value, body.add_constant(Tensor::list(shape))},
                         {{"allowzero", int64_t{1}}});
  };
  const auto cast = [&](ValueId value, DataType to) {
    return body.add_node("Cast", {value}, {{"to", static_cast<int64_t>(to)}});
  };

  // The query heads that share a key head are stacked as rows of one product.
  const int64_t rows = q[1] / k[1] * q[2];
  const ValueId queries = reshape(cast(body.inputs[Q], wide), {q[0], k[1], rows, q[3]});
  const ValueId keys = body.add_node("Transpose", {cast(body.inputs[K], wide)}, {{"perm", Ints{0, 1, 3, 2}}});
  const ValueId factor = body.add_constant(convert(Tensor::scalar(scale), wide));
  const ValueId products = body.add_node("Mul", {body.add_node("MatMul", {queries, keys}), factor});
  const ValueId scores =
      modified(op, "score_mod", body, cast(reshape(products, {q[0], q[1], q[2], k[2]}), precision));
  const ValueId weights = cast(modified(op, "prob_mod", body, body.add_node("Softmax", {scores})), wide);
  const ValueId mixed =
      body.add_node("MatMul", {reshape(weights, {q[0], k[1], rows, k[2]}), cast(body.inputs[V], wide)});
  body.outputs = {reshape(cast(mixed, dtype), {q[0], q[1], q[2], v[3]})};
  op.expand(std::move(body));
}

const OperatorRows kRows{{"ai.onnx.preview.FlexAttention", 1, 3, flex_attention}};

}  // namespace
}  // namespace onnxrun::flex
