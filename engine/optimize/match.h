// Small pieces of algebra for the patterns.
#pragma once

#include "optimize/editor.h"

namespace onnxrun {

// The nodes that a pattern has matched so far.
using Matched = std::vector<const Node*>;

// Whether the node is `op` on two operands, with NumPy's broadcasting.
bool is_binary(const Node* node, std::string_view op);

// The operands of a commutative node, both ways round; none if the node is not `op`.
std::vector<std::pair<ValueId, ValueId>> either_order(const Node* node, std::string_view op);

// coefficient * factors[0] * factors[1] * ...
struct Product {
  float coefficient = 1;
  ValueIds factors;

  bool is(float wanted_coefficient, const ValueIds& wanted_factors) const;
};

// Sees through multiplications, divisions by a constant, squares and cubes that nothing else reads.
Product as_product(const Editor& editor, ValueId id, Matched& matched);
Product as_product(const Editor& editor, const Node& node, Matched& matched);

// Exporters round their constants differently.
bool is_about(float value, float wanted);

// The elements of a float32 constant; none for anything else.
std::vector<float> constant_floats(const Graph& graph, ValueId id);

// The elements of an integer constant.
std::optional<Ints> constant_ints(const Graph& graph, ValueId id);

// A list that is either the attribute `name` or the constant input `index`; empty if it is neither.
Ints listed_ints(const Graph& graph, const Node& node, std::string_view name, size_t index);

}  // namespace onnxrun
