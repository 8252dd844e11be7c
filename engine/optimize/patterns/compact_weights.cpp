// A Linear whose float32 weights are made of halves, or dequantised from 4 or 8 bits, becomes a CompactLinear
// of those. A Gather from the same table then reads it in its packed form, and one from a table of halves
// takes the rows before it widens them.
#include "ops/fused/compact_weights.h"

#include <algorithm>
#include <map>
#include <set>

#include "ops/parameters.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

// A constant matrix, or its transpose.
struct Matrix {
  Value value;
  bool transposed = false;

  const Node* maker(std::string_view op) const {
    return value.recipe && value.recipe->nodes[0].op == op ? &value.recipe->nodes[0] : nullptr;
  }
  const Value& ingredient(size_t index) const {
    return value.recipe->values[value.recipe->nodes[0].inputs[index]];
  }
  DataType dtype() const { return value.type->dtype; }
};

bool keeps_values(const Matrix& matrix) {
  if (matrix.maker("Identity") == nullptr && matrix.maker("Cast") == nullptr) return false;
  const DataType from = matrix.ingredient(0).type->dtype;
  return from == matrix.dtype() || (is_half(from) && matrix.dtype() == DataType::Float32);
}

// Looks through Transposes, and through what changes no value.
Matrix source_of(Matrix matrix) {
  while (true) {
    const Node* transpose = matrix.maker("Transpose");
    if (transpose == nullptr && !keeps_values(matrix)) return matrix;
    const bool swaps = transpose != nullptr && transpose->as<TransposeParameters>()->order[0] == 1;
    matrix = {matrix.ingredient(0), matrix.transposed != swaps};
  }
}

ValueId add_constant(Editor& editor, Value value) {
  value.name.clear();
  return editor.graph().add_value(std::move(value));
}

// The codes, the scales and the zero points, if `weights` are dequantised in a way that CompactLinear knows.
std::optional<std::array<ValueId, 3>> dequantized(Editor& editor, const Matrix& weights,
                                                  CompactParameters& compact) {
  constexpr int64_t kBlockUnit = 8;
  const Node* node = weights.maker("DequantizeLinear");
  if (node == nullptr) return std::nullopt;
  const DataType dtype = weights.ingredient(0).type->dtype;
  if (!is_integer(dtype) || size_of(dtype) != 1) return std::nullopt;
  const int64_t along_depth = weights.transposed ? 1 : 0;
  const bool is_per_tensor = weights.ingredient(1).type->count() == 1;
  const auto block = node->attributes.get<int64_t>("block_size", 0);
  const int64_t axis = is_per_tensor ? 0 : normalize_axis(node->attributes.get<int64_t>("axis", 1), 2);
  const bool fits =
      is_per_tensor || (block == 0 ? axis != along_depth : axis == along_depth && block % kBlockUnit == 0);
  if (!fits) return std::nullopt;

  compact.block = is_per_tensor ? 0 : block;
  Matrix codes{weights.ingredient(0), weights.transposed};
  if (compact.block == 0) codes = source_of(codes);
  compact.transposed = codes.transposed;
  const int64_t columns = weights.value.type->shape[1 - along_depth];
  const auto for_each_block = [&](ValueId id) {
    if (compact.block != 0) return id;
    Graph& graph = editor.graph();
    const ValueId each = editor.fold("Expand", {id, graph.add_constant(Tensor::list(Ints{columns}))});
    return editor.fold(
        "Reshape", {each, graph.add_constant(Tensor::list(codes.transposed ? Ints{-1, 1} : Ints{1, -1}))});
  };
  const ValueId scales = add_constant(editor, weights.ingredient(1));
  if (editor.type(scales).dtype != DataType::Float32) return std::nullopt;
  return std::array{
      add_constant(editor, codes.value), for_each_block(scales),
      node->input(2) == kNoValue ? kNoValue : for_each_block(add_constant(editor, weights.ingredient(2)))};
}

// Where each constant that a Gather reads lies, and whether it reads the transpose.
using Tables = std::set<std::pair<const std::byte*, bool>>;

// Float32 weights are taken too if a Gather reads them, so that they are held once.
void keep_compact(Editor& editor, const Node& linear, const Tables& tables) {
  const LinearParameters& parameters = *linear.as<LinearParameters>();
  const Matrix weights = source_of({editor.graph().values[linear.inputs[1]], parameters.transposed});
  CompactParameters compact{.depth = editor.shape(linear.inputs[0]).back(),
                            .transposed = weights.transposed,
                            .activation = parameters.activation};
  ValueIds inputs{linear.inputs[0], kNoValue, linear.input(2), linear.input(3)};
  const bool is_table =
      weights.value.constant && tables.contains({weights.value.constant->data(), !weights.transposed});
  if (const auto parts = dequantized(editor, weights, compact)) {
    inputs[compact_input::kCodes] = (*parts)[0];
    inputs.insert(inputs.end(), {(*parts)[1], (*parts)[2]});
  } else if ((is_half(weights.dtype()) || is_table) && editor.options().precision != Precision::BF16) {
    inputs[compact_input::kCodes] = add_constant(editor, weights.value);
  } else {
    return;
  }
  editor.become({"CompactLinear", std::move(compact)}, std::move(inputs));
}

bool gathers_rows(const Graph& graph, const Node& node) {
  return node.op == "Gather" && graph.is_fixed(node.inputs[0]) && graph.type(node.inputs[0]).rank() == 2 &&
         normalize_axis(node.attributes.get<int64_t>("axis", 0), 2) == 0;
}

void gather_before_widening(Editor& editor, const Node& gather) {
  const Matrix table = source_of({editor.graph().values[gather.inputs[0]]});
  if (table.transposed || !is_half(table.dtype()) || !editor.is_float32(gather.outputs[0])) return;
  Node rows = gather;
  rows.inputs[0] = add_constant(editor, table.value);
  const ValueId halves = editor.graph().add_value(value_of(table.dtype(), editor.dims(gather.outputs[0])));
  rows.outputs = {halves};
  editor.add(std::move(rows));
  editor.become(Node{
      .op = "Cast", .inputs = {halves}, .attributes = {{"to", static_cast<int64_t>(DataType::Float32)}}});
}

// Whether the packed words have every byte of each column.
bool packs_whole_columns(const CompactParameters& compact, const TensorType& codes) {
  const int64_t bits = compact.packed_bits != 0 ? compact.packed_bits : bits_of(codes.dtype);
  return compact.table.empty() && bits >= 4 &&
         compact.depth * bits == codes.shape[compact.transposed ? 1 : 0] * size_of(codes.dtype) * 8;
}

// The constant whose rows, or columns if it is transposed, the node gathers.
std::optional<Matrix> gathered_table(const Graph& graph, const Node& node) {
  if (!gathers_rows(graph, node)) return std::nullopt;
  Matrix table = source_of({graph.values[node.inputs[0]]});
  if (!table.value.constant || table.dtype() != graph.type(node.outputs[0]).dtype) return std::nullopt;
  return table;
}

void gather_from_products(const Draft& draft) {
  const Graph& graph = draft.graph;
  std::map<const std::byte*, std::pair<ValueId, Parameters>> products;
  for (const Node& node : graph.nodes) {
    const ValueId id = node.op == "CompactLinear" ? node.inputs[compact_input::kCodes] : kNoValue;
    const Tensor* codes = graph.constant(id);
    if (codes != nullptr && packs_whole_columns(*node.as<CompactParameters>(), codes->type()))
      products[codes->data()] = {id, node.parameters};
  }
  if (products.empty()) return;
  Editor::apply(draft, [&](Editor& editor, Node& node) {
    const std::optional<Matrix> table = gathered_table(graph, node);
    const auto found = table ? products.find(table->value.constant->data()) : products.end();
    if (found == products.end()) return;
    const auto& [codes, parameters] = found->second;
    if (editor.type(codes) == *table->value.type &&
        parameters.as<CompactParameters>()->transposed != table->transposed)
      editor.become({"CompactRows", parameters}, {node.inputs[1], codes});
  });
}

}  // namespace

void keep_weights_compact(const Draft& draft) {
  Tables tables;
  for (const Node& node : draft.graph.nodes) {
    const std::optional<Matrix> table = gathered_table(draft.graph, node);
    if (table) tables.emplace(table->value.constant->data(), table->transposed);
  }
  Editor::apply(draft, [&](Editor& editor, Node& node) {
    if (node.op == "Linear") return keep_compact(editor, node, tables);
    if (gathers_rows(draft.graph, node)) gather_before_widening(editor, node);
  });
  gather_from_products(draft);
}

}  // namespace onnxrun
