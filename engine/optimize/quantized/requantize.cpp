// QuantizeLinear takes in what makes its floats from integers: a product, elementwise functions of one
// tensor, the sum or product of two, or an average. Tables and sums then join the integer product before
// them.
#include <algorithm>
#include <numeric>

#include "kernels/matmul/int8.h"
#include "kernels/pool/int8.h"
#include "ops/parameters.h"
#include "optimize/match.h"
#include "optimize/quantized/passes.h"
#include "optimize/quantized/tables.h"

namespace onnxrun {
namespace {

using enum IntegerParameters::Input;
using kernels::ByteArithmetic;
using kernels::ByteTable;

bool only_limits(const Activation& activation) {
  using enum Activation::Kind;
  return activation.kind == None || activation.kind == Relu || activation.kind == Clip;
}

bool fuse_product(Editor& editor, const Node& product, const Quantization& to) {
  const auto* given = product.as<IntegerParameters>();
  if (given == nullptr || product.input(Residual) != kNoValue || !only_limits(given->activation))
    return false;
  IntegerParameters parameters = *given;
  parameters.result = to;
  parameters.byte_type = dtype_of(to);
  editor.become({product.op, parameters}, product.inputs, {&product});
  return true;
}

void become_table(Editor& editor, const Node& current, const Tabulated& found) {
  ByteTable::Values identity;
  std::iota(identity.begin(), identity.end(), 0);
  const DataType dtype = editor.type(current.outputs[0]).dtype;
  if (found.values == identity && editor.type(found.source).dtype == dtype)
    return editor.forward(found.source);
  editor.become({"QuantizedTable", TableParameters{ByteTable(found.values), dtype}}, {found.source},
                found.nodes);
}

bool fuse_arithmetic(Editor& editor, const Node& last, const Quantization& to) {
  constexpr int64_t kShortestRow = 8;
  const auto* activation = last.as<Activation>();
  const Node* node = activation != nullptr ? editor.sole_producer(last.inputs[0]) : &last;
  if (activation != nullptr && !only_limits(*activation)) return false;
  const bool adds = is_binary(node, "Add");
  for (const auto& [first, second] : either_order(node, adds ? "Add" : "Mul")) {
    const Shape shape = editor.shape(node->outputs[0]);
    const Shape other = editor.shape(second);
    const bool has_rows = !other.empty() && other.back() >= kShortestRow;
    if (editor.shape(first) != shape || (other != shape && !has_rows)) continue;
    const std::optional<Dequantized> a = dequantized(editor, first);
    const std::optional<Dequantized> b = dequantized(editor, second);
    if (!a || !b) return false;
    const ByteArithmetic how{adds ? ByteArithmetic::Kind::Add : ByteArithmetic::Kind::Mul, a->quantization,
                             b->quantization, to,
                             kernels::limits_after(activation != nullptr ? *activation : Activation(), to)};
    editor.become({"QuantizedArithmetic", how}, {a->bytes, b->bytes}, {node, &last});
    return true;
  }
  return false;
}

// The mean over all axes but the first and the last, which are kept.
bool averages_image(const Editor& editor, const Node& node) {
  if (node.op != "ReduceMean") return false;
  Shape shape = editor.shape(node.inputs[0]);
  if (shape.size() < 3) return false;
  std::fill(shape.begin() + 1, shape.end() - 1, 1);
  return editor.shape(node.outputs[0]) == shape;
}

bool has_small_windows(const Lowering& lowering) {
  return lowering.flops <= kernels::kMostAveragedBytes * static_cast<double>(lowering.outputs[0].count());
}

void fuse_average(Editor& editor, const Node& quantize, const Node& node, const Quantization& to) {
  BytePoolParameters pool{.kind = kernels::Pool::Kind::Average, .to = to};
  if (node.op == "ChannelsLastAveragePool") {
    pool.window = *node.as<Window>();
    if (node.attributes.get<int64_t>("count_include_pad", 0) != 0)
      pool.kind = kernels::Pool::Kind::AverageWithPadding;
  } else if (!averages_image(editor, node)) {
    return;
  }
  const std::optional<Dequantized> x = dequantized(editor, node.inputs[0]);
  if (!x) return;
  pool.from = x->quantization;
  Node fused{.op = "QuantizedPool",
             .inputs = {x->bytes},
             .outputs = quantize.outputs,
             .parameters = Parameters::of(std::move(pool))};
  if (editor.holds(fused, has_small_windows)) editor.become(std::move(fused), {&node});
}

void requantize(Editor& editor, Host& host, const Node& node) {
  const std::optional<Quantization> to = quantization_of(editor, node);
  if (!to) return;
  if (const auto found = tabulate(editor, host, node)) return become_table(editor, node, *found);
  const Node* producer = editor.sole_producer(node.inputs[0]);
  if (producer == nullptr || fuse_product(editor, *producer, *to) || fuse_arithmetic(editor, *producer, *to))
    return;
  fuse_average(editor, node, *producer, *to);
}

// The parameters of the product that makes these bytes for one reader, if it has added nothing to them yet.
std::optional<IntegerParameters> open_product(const Node* producer) {
  const auto* parameters = producer != nullptr ? producer->as<IntegerParameters>() : nullptr;
  return parameters != nullptr && !parameters->addition ? std::optional(*parameters) : std::nullopt;
}

ByteTable chained(const ByteTable& first, const ByteTable& second) {
  ByteTable::Values values = first.values();
  second.apply(values.data(), std::ssize(values), values.data());
  return ByteTable(values);
}

void merge_table(Editor& editor, const Node& node, const TableParameters& own) {
  const Node* producer = editor.sole_producer(node.inputs[0]);
  if (std::optional<IntegerParameters> product = open_product(producer)) {
    product->table = product->table ? chained(*product->table, own.table) : own.table;
    product->byte_type = own.dtype;
    editor.become({producer->op, *product}, producer->inputs, {producer});
  } else if (const auto* earlier = producer != nullptr ? producer->as<TableParameters>() : nullptr) {
    editor.become({producer->op, TableParameters{chained(earlier->table, own.table), own.dtype}},
                  producer->inputs, {producer});
  }
}

void merge_arithmetic(Editor& editor, const Node& node, ByteArithmetic how) {
  if (editor.shape(node.inputs[0]) != editor.shape(node.inputs[1])) return;
  for (size_t side = 0; side < 2; ++side, std::swap(how.a, how.b)) {
    const Node* producer = editor.sole_producer(node.inputs[side]);
    std::optional<IntegerParameters> product = open_product(producer);
    if (!product) continue;
    product->addition = how;
    product->byte_type = dtype_of(how.result);
    ValueIds inputs = producer->inputs;
    inputs.resize(IntegerParameters::kInputs, kNoValue);
    inputs[Residual] = node.inputs[1 - side];
    return editor.become({producer->op, *product}, inputs, {producer});
  }
}

}  // namespace

void fuse_quantization(const Draft& draft) {
  Editor::apply(draft, [&](Editor& editor, Node& node) { requantize(editor, draft.host, node); });
  // Only now have the bytes lost the readers that the tables stand for.
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (const auto* table = node.as<TableParameters>()) return merge_table(editor, node, *table);
    if (const auto* how = node.as<ByteArithmetic>()) merge_arithmetic(editor, node, *how);
  });
}

}  // namespace onnxrun
