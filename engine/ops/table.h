// The table of operators. Each file of operators ends with its own rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace onnxrun {

class OpContext;
struct Graph;
struct Node;

enum Trait : unsigned {
  // float16 and bfloat16 inputs reach the function as float32, and its float32 outputs are narrowed again.
  WidensHalves = 1,
  // Each output element depends on the same element of the broadcast inputs alone, and no attribute names an
  // axis (from opset 7 on), so the axes may come in any order.
  Elementwise = 2,
  // Never folded into a constant.
  Random = 4,
  // Made by rewrites and expansions; a model may not use it.
  Internal = 8,
  // It only moves the elements of input 0, or of all inputs if it takes any number, and never looks at them.
  Moves = 16,
  // Of constants it makes a recipe, however small, in which rewrites can find the integers.
  Dequantizes = 32,
  // Its results are elements of its inputs, so it takes halves as they are, or in float32 if they exist so.
  Copies = 64,
};

inline constexpr size_t kVariadic = SIZE_MAX;

struct Operator {
  std::string_view name;
  int since;  // the first opset; the function serves that one and all later ones
  size_t most_inputs;
  void (*function)(OpContext&);
  unsigned traits = 0;
  std::string_view note;  // a limit worth telling users, for docs/operators.md

  bool is(Trait trait) const { return (traits & trait) != 0; }
};

// Adds rows to the table when the program starts.
struct OperatorRows {
  OperatorRows(std::initializer_list<Operator> rows);
};

const Operator* find_operator(std::string_view name);
const Operator& operator_of(const Node& node);

// Whether the node, or one in its subgraphs, may give other results for the same inputs.
bool may_draw(const Node& node);

// Those that a model may use, by name.
std::vector<Operator> public_operators();

// One line for each operator of the graph or its subgraphs that cannot run, such as
// `com.microsoft.Gelu (3 nodes, first "gelu_0")`.
std::vector<std::string> unsupported_operators(const Graph& graph);

}  // namespace onnxrun
