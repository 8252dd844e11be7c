// Finds activations that exporters spell out as x times a gate:
//
//   Gelu       0.5 x (1 + erf(x / sqrt 2))
//   Gelu       0.5 x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3)))
//   Swish      x sigmoid(alpha x)
//   HardSwish  x hardsigmoid(x), with slope 1/6 and offset 1/2
#include <cmath>
#include <numbers>

#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

struct Recognised {
  std::string op;
  Attributes attributes;
};

bool is_gelu_cubic(const Editor& editor, ValueId id, ValueId x, Matched& matched) {
  const Product scaled = as_product(editor, id, matched);
  if (!is_about(scaled.coefficient, std::sqrt(2 / std::numbers::pi_v<float>)) || scaled.factors.size() != 1)
    return false;
  const Node* sum = editor.sole_producer(scaled.factors[0]);
  for (const auto& [linear, cubic] : either_order(sum, "Add")) {
    if (linear != x || !as_product(editor, cubic, matched).is(0.044715F, {x, x, x})) continue;
    matched.push_back(sum);
    return true;
  }
  return false;
}

std::optional<Recognised> match_gelu(const Editor& editor, const Node& gate, ValueId x, Matched& matched) {
  for (const auto& [one, curve] : either_order(&gate, "Add")) {
    const Node* node = editor.sole_producer(curve);
    if (editor.scalar(one) != 1.0F || node == nullptr) continue;
    matched.push_back(node);
    if (node->op == "Erf" &&
        as_product(editor, node->inputs[0], matched).is(1 / std::numbers::sqrt2_v<float>, {x})) {
      return Recognised{"Gelu"};
    }
    if (node->op == "Tanh" && is_gelu_cubic(editor, node->inputs[0], x, matched)) {
      return Recognised{"Gelu", {{"approximate", std::string("tanh")}}};
    }
  }
  return std::nullopt;
}

std::optional<Recognised> match_gate(const Editor& editor, float coefficient, ValueId x, const Node& gate,
                                     Matched& matched) {
  if (coefficient == 0.5F) return match_gelu(editor, gate, x, matched);
  if (coefficient != 1) return std::nullopt;
  if (gate.op == "Sigmoid") {
    const Product argument = as_product(editor, gate.inputs[0], matched);
    if (argument.factors == ValueIds{x}) return Recognised{"Swish", {{"alpha", argument.coefficient}}};
  }
  if (gate.op == "HardSigmoid" && gate.inputs[0] == x &&
      is_about(gate.attributes.get("alpha", 0.2F), 1.0F / 6) && gate.attributes.get("beta", 0.5F) == 0.5F) {
    return Recognised{"HardSwish"};
  }
  return std::nullopt;
}

}  // namespace

void recognise_activations(Graph& graph) {
  Editor::apply(graph, [](Editor& editor, Node& node) {
    if ((node.op != "Mul" && node.op != "Div") || !editor.is_float32(node.outputs[0])) return;
    Matched in_product;
    const Product product = as_product(editor, node, in_product);
    if (product.factors.size() != 2) return;
    for (const size_t side : {0, 1}) {
      const ValueId x = product.factors[side];
      const Node* gate = editor.sole_producer(product.factors[1 - side]);
      if (gate == nullptr || editor.type(x) != editor.type(node.outputs[0])) continue;
      Matched matched = in_product;
      matched.push_back(gate);
      if (auto found = match_gate(editor, product.coefficient, x, *gate, matched)) {
        return editor.become(found->op, {x}, found->attributes, matched);
      }
    }
  });
}

}  // namespace onnxrun
