// ONNX Runtime's variants and forerunners of standard operators.
#include <algorithm>

#include "ops/contrib/shorthand.h"
#include "ops/quantized/operands.h"

namespace onnxrun {
namespace {

// "Trilu" for "com.microsoft.Trilu".
std::string standard_name(const OpContext& op) { return op.node().op.substr(op.node().op.rfind('.') + 1); }

// The standard operator of the same name, as it was in that opset.
template <int kOpset>
void namesake(OpContext& op) {
  Expansion e(op);
  e.finish({e(standard_name(op), all_inputs(op, e), passed_on_attributes(op), kOpset)});
}

// These have attributes that the standard's lack, whose defaults give the standard's meaning.
void stateful_namesake(OpContext& op) {
  Attributes attributes = passed_on_attributes(op);
  const std::pair<const char*, int64_t> defaults[] = {
      {"ndim", 1}, {"dilation", 1}, {"channels_last", 0}, {"state_window", 0}};
  for (const auto& [name, value] : defaults) {
    require(attributes.get(name, value) == value, "{} must be {}", name, value);
    attributes.erase(name);
  }
  Expansion e(op);
  e.finish(e.with_outputs(2, standard_name(op), all_inputs(op, e), attributes));
}

void expand_dims(OpContext& op) {
  Expansion e(op);
  e.finish({unsqueezed(e, e.input(0), {op.int_scalar(1)})});
}

void gather_nd(OpContext& op) {
  Expansion e(op);
  e.finish({e("GatherND", {e.input(0), e.cast(e.input(1), DataType::Int64)})});
}

void range(OpContext& op) {
  Expansion e(op);
  const auto scalar = [&](size_t index) { return reshaped(e, e.input(index), {}); };
  e.finish({e("Range", {scalar(0), scalar(1), op.has_input(2) ? scalar(2) : e.scalar(1, op.dtype(0))})});
}

void pad(OpContext& op) {
  Expansion e(op);
  const ValueId value = op.has_input(2) ? reshaped(e, e.input(2), {}) : kNoValue;
  e.finish({e("Pad", {e.input(0), reshaped(e, e.input(1), {-1}), value}, passed_on_attributes(op))});
}

void unique(OpContext& op) {
  Expansion e(op);
  const ValueIds outputs = e.with_outputs(4, "Unique", {e.input(0)}, {{"sorted", int64_t{0}}});
  e.finish({outputs[0], outputs[2], outputs[3]});
}

void conv_transpose_with_dynamic_pads(OpContext& op) {
  Attributes attributes = passed_on_attributes(op);
  if (op.has_input(2)) attributes.set("pads", op.ints(2));
  Expansion e(op);
  e.finish({e("ConvTranspose", {e.input(0), e.input(1), e.input(3)}, attributes)});
}

void channels_last_max_pool(OpContext& op) {
  require(op.rank(0) >= 3, "the input must have at least 3 dimensions, but has {}", op.rank(0));
  Ints order = iota(op.rank(0));
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  Expansion e(op);
  const ValueId pooled = e("MaxPool", {e.transpose(e.input(0), order)}, passed_on_attributes(op));
  e.finish({e.transpose(pooled, inverse_permutation(order))});
}

// PyTorch's Tensor.unfold: windows along an axis, whose elements go to a new last axis.
void unfold_tensor(OpContext& op) {
  const int64_t axis = normalize_axis(op.attribute<int64_t>("dim", -1), op.rank(0));
  const auto size = op.attribute<int64_t>("size");
  const auto step = op.attribute<int64_t>("step", 1);
  const int64_t length = op.shape(0)[axis];
  require(size > 0 && size <= length && step > 0, "windows of {} in steps of {} do not fit an axis of {}",
          size, step, length);
  Expansion e(op);
  const auto number = [&](int64_t value) { return e.constant(Tensor::scalar(value)); };
  const ValueId starts = e("Range", {number(0), number(length - size + 1), number(std::min(step, length))});
  const ValueId places = e("Add", {unsqueezed(e, starts, {1}), counting(e, number(size))});
  Ints order = iota(op.rank(0) + 1);
  std::rotate(order.begin() + axis + 1, order.begin() + axis + 2, order.end());
  e.finish({e.transpose(e("Gather", {e.input(0), places}, {{"axis", axis}}), order)});
}

const OperatorRows kRows{
    {"com.microsoft.Trilu", 1, 2, namesake<14>},
    {"com.microsoft.GridSample", 1, 2, namesake<16>},
    {"com.microsoft.LinearAttention", 1, 6, stateful_namesake, 0, "as the standard's"},
    {"com.microsoft.CausalConvWithState", 1, 4, stateful_namesake, 0, "as the standard's"},
    {"com.microsoft.ExpandDims", 1, 2, expand_dims},
    {"com.microsoft.GatherND", 1, 2, gather_nd},
    {"com.microsoft.Range", 1, 3, range},
    {"com.microsoft.Pad", 1, 3, pad},
    {"com.microsoft.Unique", 1, 1, unique},
    {"com.microsoft.ConvTransposeWithDynamicPads", 1, 4, conv_transpose_with_dynamic_pads},
    {"com.microsoft.NhwcMaxPool", 1, 1, channels_last_max_pool},
    {"com.microsoft.UnfoldTensor", 1, 1, unfold_tensor},
};

}  // namespace
}  // namespace onnxrun
