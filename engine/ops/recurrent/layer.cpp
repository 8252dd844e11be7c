// RNN, GRU and LSTM become one Gemm over all steps, and a Recurrence for what must go step by step.
#include "ops/recurrent/layer.h"

#include <array>
#include <cmath>

#include "ops/expansion.h"

namespace onnxrun {
namespace {

void require_shape(const OpContext& op, size_t index, std::string_view name, DataType dtype, Shape shape) {
  if (!op.has_input(index)) return;
  const TensorType wanted{dtype, std::move(shape)};
  require(op.type(index) == wanted, "{} must be {}, but is {}", name, wanted, op.type(index));
}

}  // namespace

RecurrentLayer::RecurrentLayer(OpContext& op, Cell cell)
    : cell(cell),
      direction(static_cast<Direction>(op.choice("direction", {"forward", "reverse", "bidirectional"}))),
      batch_first(op.flag("layout")),
      linear_before_reset(cell == Cell::Gru && op.flag("linear_before_reset")),
      coupled_forget_gate(cell == Cell::Lstm && op.flag("input_forget")),
      clip(op.attribute("clip", INFINITY)) {
  op.ignore("output_sequence");
  const std::array<Strings, 3> defaults = {Strings{"Tanh"}, Strings{"Sigmoid", "Tanh"},
                                           Strings{"Sigmoid", "Tanh", "Tanh"}};
  functions = read_gate_functions(op, defaults[static_cast<size_t>(cell)], directions());
  require(clip > 0, "clip must be positive, but is {}", clip);
  require(op.rank(X) == 3 && op.rank(R) == 3, "X and R must have 3 dimensions, but are {} and {}",
          op.shape(X), op.shape(R));
  steps = op.shape(X)[batch_first ? 1 : 0];
  batch = op.shape(X)[batch_first ? 0 : 1];
  hidden = op.shape(R)[2];
  require(op.attribute("hidden_size", hidden) == hidden, "hidden_size does not fit R, which is {}",
          op.shape(R));

  const DataType dtype = op.dtype(X);
  if (!Floats::has(dtype)) refuse_type(dtype);
  require_shape(op, R, "R", op.has_input(RScale) ? op.dtype(R) : dtype, {directions(), width(), hidden});
  require_shape(op, Bias, "B", dtype, {directions(), 2 * width()});
  require_shape(op, Lengths, "sequence_lens", DataType::Int32, {batch});
  require_shape(op, InitialHidden, "initial_h", dtype, state_shape());
  require_shape(op, InitialMemory, "initial_c", dtype, state_shape());
  require_shape(op, Peepholes, "P", dtype, {directions(), 3 * hidden});
}

Shape RecurrentLayer::state_shape() const {
  return batch_first ? Shape{batch, directions(), hidden} : Shape{directions(), batch, hidden};
}

Shape RecurrentLayer::history_shape() const {
  return batch_first ? Shape{batch, steps, directions(), hidden} : Shape{steps, directions(), batch, hidden};
}

namespace {

template <RecurrentLayer::Cell kCell>
void recurrent(OpContext& op) {
  using enum RecurrentLayer::Input;
  const RecurrentLayer layer(op, kCell);
  const Shape& shape = op.shape(X);
  const int64_t columns = layer.directions() * layer.width();
  require_shape(op, W, "W", op.dtype(X), {layer.directions(), layer.width(), shape[2]});

  Expansion e(op);
  ValueIds operands = {e.reshape(e.input(X), {shape[0] * shape[1], shape[2]}),
                       e.reshape(e.input(W), {columns, shape[2]})};
  if (op.has_input(Bias)) {
    const ValueId input_bias = e("Slice", {e.input(Bias), e.ints({0}), e.ints({layer.width()}), e.ints({1})});
    operands.push_back(e.reshape(input_bias, {columns}));
  }
  const ValueId projected = e("Gemm", operands, {{"transB", int64_t{1}}});

  ValueIds inputs = {e.reshape(projected, {shape[0], shape[1], columns}), kNoValue};
  for (size_t index = R; index < op.input_count(); ++index) inputs.push_back(e.input(index));
  Attributes attributes = op.node().attributes;
  attributes.set("cell", static_cast<int64_t>(kCell));
  e.finish(e.with_outputs(kCell == RecurrentLayer::Cell::Lstm ? 3 : 2, "Recurrence", inputs, attributes));
}

const OperatorRows kRows{
    {"RNN", 1, 6, recurrent<RecurrentLayer::Cell::Rnn>, WidensHalves},
    {"GRU", 1, 6, recurrent<RecurrentLayer::Cell::Gru>, WidensHalves},
    {"LSTM", 1, 8, recurrent<RecurrentLayer::Cell::Lstm>, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
