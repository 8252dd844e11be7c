// A Linear whose float32 weights are made of halves, or dequantised from 4 or 8 bits, becomes a CompactLinear
// of those. A Gather from the same table then reads it in its packed form, and one from a table of halves
// takes the rows before it widens them.
#include "ops/fused/compact_weights.h"

#include <algorithm>
#include <map>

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

void keep_compact(Editor& editor, const Node& linear) {
  const LinearParameters& parameters = *linear.as<LinearParameters>();
  const Matrix weights = source_of({editor.graph().values[linear.inputs[1]], parameters.transposed});
  CompactParameters compact{.depth = editor.shape(linear.inputs[0]).back(),
                            .transposed = weights.transposed,
                            .activation = parameters.activation};
  ValueIds inputs{linear.inputs[0], kNoValue, linear.input(2), linear.input(3)};
  if (const auto parts = dequantized(editor, weights, compact)) {
    inputs[compact_input::kCodes] = (*parts)[0];
    inputs.insert(inputs.end(), {(*parts)[1], (*parts)[2]});
  } else if (is_half(weights.dtype()) && editor.options().precision != Precision::BF16) {
    inputs[compact_input::kCodes] = add_constant(editor, weights.value);
  } else {
    return;
  }
  editor.become({"CompactLinear", std::move(compact)}, std::move(inputs));
}

bool gathers_rows(const Editor& editor, const Node& node) {
  return node.op == "Gather" && editor.rank(node.inputs[0]) == 2 &&
         normalize_axis(node.attributes.get<int64_t>("axis", 0), 2) == 0;
}

void gather_before_widening(Editor& editor, const Node& gather) {
  const Matrix table = source_of({editor.graph().values[gather.inputs[0]]});
  if (table.transposed || !editor.graph().is_fixed(gather.inputs[0]) || !is_half(table.dtype()) ||
      !editor.is_float32(gather.outputs[0]))
    return;
  Node rows = gather;
  rows.inputs[0] = add_constant(editor, table.value);
  const ValueId halves = editor.graph().add_value(value_of(table.dtype(), editor.dims(gather.outputs[0])));
  rows.outputs = {halves};
  editor.add(std::move(rows));
  editor.become(Node{
      .op = "Cast", .inputs = {halves}, .attributes = {{"to", static_cast<int64_t>(DataType::Float32)}}});
}

// Whether the packed words have every byte of each row of the table.
bool packs_whole_rows(const CompactParameters& compact, const TensorType& table) {
  const int64_t bits = compact.packed_bits != 0 ? compact.packed_bits : bits_of(table.dtype);
  return compact.transposed && compact.table.empty() && bits >= 4 &&
         compact.depth * bits == table.shape[1] * size_of(table.dtype) * 8;
}

}  // namespace

void keep_weights_compact(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.op == "Linear") return keep_compact(editor, node);
    if (gathers_rows(editor, node)) gather_before_widening(editor, node);
  });

  std::map<const std::byte*, std::pair<ValueId, Parameters>> tables;
  for (const Node& node : draft.graph.nodes) {
    const Tensor* codes =
        node.op == "CompactLinear" ? draft.graph.constant(node.inputs[compact_input::kCodes]) : nullptr;
    if (codes != nullptr && packs_whole_rows(*node.as<CompactParameters>(), codes->type()))
      tables[codes->data()] = {node.inputs[compact_input::kCodes], node.parameters};
  }
  if (tables.empty()) return;
  Editor::apply(draft, [&](Editor& editor, Node& node) {
    const Tensor* table = gathers_rows(editor, node) ? draft.graph.constant(node.inputs[0]) : nullptr;
    const auto found = table != nullptr ? tables.find(table->data()) : tables.end();
    if (found == tables.end() || editor.type(found->second.first) != table->type()) return;
    editor.become({"CompactRows", found->second.second}, {node.inputs[1], found->second.first});
  });
}

}  // namespace onnxrun
