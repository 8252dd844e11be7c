#include "optimize/match.h"

#include <cmath>

#include "core/convert.h"

namespace onnxrun {
namespace {

constexpr int kDeepestProduct = 3;

bool multiply_by(const Editor& editor, const Node& node, int depth, Product& product, Matched& matched);

void multiply_by(const Editor& editor, ValueId id, int depth, Product& product, Matched& matched) {
  const Node* node = depth < kDeepestProduct ? editor.sole_producer(id) : nullptr;
  if (const auto value = editor.scalar(id)) {
    product.coefficient *= *value;
  } else if (node != nullptr && multiply_by(editor, *node, depth + 1, product, matched)) {
    matched.push_back(node);
  } else {
    product.factors.push_back(id);
  }
}

bool multiply_by(const Editor& editor, const Node& node, int depth, Product& product, Matched& matched) {
  const std::optional<float> right = editor.scalar(node.input(1));
  if (is_binary(&node, "Mul")) {
    for (const ValueId id : node.inputs) multiply_by(editor, id, depth, product, matched);
  } else if (is_binary(&node, "Div") && right) {
    product.coefficient /= *right;
    multiply_by(editor, node.inputs[0], depth, product, matched);
  } else if (is_binary(&node, "Pow") && (right == 2.0F || right == 3.0F)) {
    product.factors.insert(product.factors.end(), static_cast<size_t>(*right), node.inputs[0]);
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool is_binary(const Node* node, std::string_view op) {
  return node != nullptr && node->op == op && node->inputs.size() == 2 && !node->attributes.has("axis");
}

std::vector<std::pair<ValueId, ValueId>> either_order(const Node* node, std::string_view op) {
  if (!is_binary(node, op)) return {};
  return {{node->inputs[0], node->inputs[1]}, {node->inputs[1], node->inputs[0]}};
}

bool Product::is(float wanted_coefficient, const ValueIds& wanted_factors) const {
  return is_about(coefficient, wanted_coefficient) && factors == wanted_factors;
}

Product as_product(const Editor& editor, ValueId id, Matched& matched) {
  Product product;
  multiply_by(editor, id, 0, product, matched);
  return product;
}

Product as_product(const Editor& editor, const Node& node, Matched& matched) {
  Product product;
  multiply_by(editor, node, 0, product, matched);
  return product;
}

bool is_about(float value, float wanted) { return std::abs(value - wanted) <= 2e-6F * std::abs(wanted); }

std::vector<float> constant_floats(const Graph& graph, ValueId id) {
  const Tensor* constant = graph.constant(id);
  if (constant == nullptr || constant->kind() != Kind::Tensor || constant->dtype() != DataType::Float32)
    return {};
  return values_as<float>(*constant);
}

std::optional<Ints> constant_ints(const Graph& graph, ValueId id) {
  const Tensor* constant = graph.constant(id);
  if (constant == nullptr || !is_integer(constant->dtype())) return std::nullopt;
  return values_as<int64_t>(*constant);
}

Ints listed_ints(const Graph& graph, const Node& node, std::string_view name, size_t index) {
  if (node.attributes.has(name)) return node.attributes.get<Ints>(name);
  return constant_ints(graph, node.input(index)).value_or(Ints());
}

}  // namespace onnxrun
