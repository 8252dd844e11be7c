// The experimental operators that ONNX dropped in version 1.5, and that old converters wrote.
#include "ops/expansion.h"

namespace onnxrun {
namespace {

// `value` times the attribute of that name.
ValueId scaled(OpContext& op, Expansion& e, ValueId value, std::string_view name) {
  if (!is_float(op.dtype(0))) refuse_type(op.dtype(0));
  return e("Mul", {value, e.scalar(op.attribute(name, 1.0F), op.dtype(0))});
}

void scale(OpContext& op) {
  Expansion e(op);
  e.finish({scaled(op, e, e.input(0), "scale")});
}

void affine(OpContext& op) {
  Expansion e(op);
  e.finish(
      {e("Add", {scaled(op, e, e.input(0), "alpha"), e.scalar(op.attribute("beta", 0.0F), op.dtype(0))})});
}

// alpha * curve(beta * x)
void scaled_curve(OpContext& op, const char* curve) {
  Expansion e(op);
  e.finish({scaled(op, e, e(curve, {scaled(op, e, e.input(0), "beta")}), "alpha")});
}

void require_image(const OpContext& op) {
  require(op.rank(0) == 4, "the input must be [batch, channels, height, width], but is {}", op.shape(0));
}

void image_scaler(OpContext& op) {
  require_image(op);
  const auto bias = op.attribute<std::vector<float>>("bias", {});
  Expansion e(op);
  const ValueId product = scaled(op, e, e.input(0), "scale");
  if (bias.empty()) return e.finish({product});
  const int64_t channels = op.shape(0)[1];
  require(std::ssize(bias) == channels, "there are {} channels, but {} biases", channels, bias.size());
  e.finish({e("Add", {product, e.cast(e.constant(Tensor::of({channels, 1, 1}, bias)), op.dtype(0))})});
}

void crop(OpContext& op) {
  require_image(op);
  const auto& border = op.attribute<Ints>("border");  // left, top, right, bottom
  const Ints size = op.attribute("scale", Ints());    // height, width
  require(border.size() == 4 && (size.empty() || size.size() == 2),
          "border and scale must have 4 and 2 values, but are {} and {}", border, size);
  const Ints starts{border[1], border[0]};
  Ints ends;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t length = op.shape(0)[2 + axis];
    ends.push_back(size.empty() ? length - border[3 - axis] : checked_add(starts[axis], size[axis]));
    require(0 <= starts[axis] && starts[axis] <= ends[axis] && ends[axis] <= length,
            "a border of {} and a scale of {} do not fit the image, {}", border, size, op.shape(0));
  }
  Expansion e(op);
  e.finish({e("Slice", {e.input(0), e.ints(starts), e.ints(ends), e.ints({2, 3})})});
}

void dynamic_slice(OpContext& op) {
  Expansion e(op);
  e.finish({e("Slice", {e.input(0), e.input(1), e.input(2), e.input(3)})});
}

void constant_fill(OpContext& op) {
  const bool input_is_shape = op.flag("input_as_shape");
  Shape shape = op.attribute("shape", Ints());
  if (op.has_input(0)) shape = input_is_shape ? op.ints(0) : op.shape(0);
  for (const int64_t size : op.attribute("extra_shape", Ints())) shape.push_back(size);
  const DataType dtype = data_type_from_onnx(op.attribute<int64_t>("dtype", 1));
  Expansion e(op);
  e.finish({e("Expand", {e.scalar(op.attribute("value", 0.0F), dtype), e.ints(shape)})});
}

constexpr std::string_view kNote = "experimental, and since dropped from ONNX";

const OperatorRows kRows{
    {"Affine", 1, 1, affine, 0, kNote},
    {"ConstantFill", 1, 1, constant_fill, 0, kNote},
    {"Crop", 1, 1, crop, 0, kNote},
    {"DynamicSlice", 1, 4, dynamic_slice, 0, kNote},
    {"ImageScaler", 1, 1, image_scaler, 0, kNote},
    {"ParametricSoftplus", 1, 1, [](OpContext& op) { scaled_curve(op, "Softplus"); }, 0, kNote},
    {"Scale", 1, 1, scale, 0, kNote},
    {"ScaledTanh", 1, 1, [](OpContext& op) { scaled_curve(op, "Tanh"); }, 0, kNote},
};

}  // namespace
}  // namespace onnxrun
