// What the specialiser asks of a node's operator, in a form that can be asked again at other sizes.
#pragma once

#include "ops/host.h"

namespace onnxrun {

enum class Question {
  Types,      // of its outputs
  Constants,  // its outputs themselves
  Expansion,  // the constants of the graph that it expands to
};

struct Answer {
  std::vector<TensorType> types;  // None for an output that is left out
  Tensors tensors;                // as many, unless the question is Types
  GraphPtr expansion;
  bool is_own_subgraph = false;  // whose constants are not among the tensors
  bool only_reshapes = false;
};

// What there is to ask of a node whose function has said this. Nothing for one that must be evaluated.
// Results of up to `spare_bytes` are folded however small their sources are.
std::optional<Question> question_for(const Graph& graph, const Node& node, const Lowering& lowering,
                                     size_t spare_bytes = 0);

Answer answer(Question question, const Graph& graph, const Node& node, const Lowering& lowering, Host& host);

// For the only node of an excerpt. Nothing if the question no longer suits it.
std::optional<Answer> ask_again(Question question, const Graph& excerpt, Host& host);

// Whether the node's only output is its first input in another shape.
bool only_reshapes(const Graph& graph, const Node& node, const Lowering& lowering);

// Whether two expansions differ in their constants at most.
bool same_structure(const Graph& a, const Graph& b);

}  // namespace onnxrun
