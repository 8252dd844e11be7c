// ConvInteger and QLinearConv, and the channels-last QuantizedConv that they and rewrites make.
#include "kernels/conv/int8.h"
#include "ops/quantized/operands.h"
#include "ops/quantized/product.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

using enum IntegerParameters::Input;

// The shape in which one value for each filter lines up with a tensor that has `after` more axes.
Shape per_filter(int64_t count, int64_t after) {
  Shape shape(after + 1, 1);
  shape[0] = count;
  return shape;
}

IntegerParameters parse_convolution(OpContext& op) {
  return {.window = Window(op, spatial_shape(op.shape(W))), .groups = op.attribute<int64_t>("group", 1)};
}

// Checks all but the types.
kernels::ByteConvolution read_convolution(OpContext& op, const IntegerParameters& parameters,
                                          bool channels_last) {
  const Shape& shape = op.shape(X);
  const int64_t groups = parameters.groups;
  const auto geometry = parameters.window->over(spatial_shape(shape, channels_last));
  const int64_t filters = op.shape(W)[0];
  const int64_t channels = op.shape(W)[1];
  require(groups > 0 && filters % groups == 0 &&
              (channels_last ? shape.back() : shape[1]) == checked_mul(channels, groups),
          "weights of the shape {} in {} groups do not fit an input of the shape {}", op.shape(W), groups,
          shape);
  require(!op.has_input(XZero) || op.count(XZero) == 1, "the input must have one zero point");
  require(!op.has_input(WZero) || op.count(WZero) == 1 || op.shape(WZero) == Shape{filters},
          "the weights must have one zero point, or one for each filter");
  return {shape[0], groups, channels, filters / groups, geometry};
}

kernels::BytePlan choose_plan(const OpContext& op, const kernels::ByteConvolution& conv) {
  std::optional<kernels::BytePlan> plan = kernels::plan_byte_depthwise_conv(conv);
  if (!plan && op.options().optimize != Optimize::Off && op.is_fixed(W) && kernels::byte_winograd_pays(conv))
    plan = kernels::plan_byte_winograd_conv(conv);
  return plan ? std::move(*plan) : kernels::plan_byte_gemm_conv(conv);
}

void quantized_conv(OpContext& op) {
  const auto& parameters = op.parameters<IntegerParameters>([&] { return parse_convolution(op); });
  kernels::ByteConvolution conv = read_convolution(op, parameters, true);
  const int64_t filters = op.shape(W)[0];
  const int64_t taps = element_count(conv.window.kernel_shape());
  const IntegerProduct product(op, parameters,
                               image_shape(conv.batch, filters, conv.window.windows_shape(), true),
                               conv.inputs * taps, filters);
  if (op.shapes_only()) {
    if (op.dtype(X) == DataType::Float32) return;  // it is quantised by the range of the whole
    const auto with_window = [parameters](Window window) {
      IntegerParameters band = parameters;
      band.window = std::move(window);
      return Parameters::of(std::move(band));
    };
    const auto like_output = op.has_input(Residual) ? std::vector<size_t>{Residual} : std::vector<size_t>();
    return op.divisible(parameters.window->divider(conv.window, with_window, like_output));
  }
  conv.window = conv.window.with_rank(3);
  product.run(op, choose_plan(op, conv),
              {.depth = conv.inputs * taps, .columns = filters, .transposed = true, .taps = taps});
}

void conv_integer(OpContext& op) {
  constexpr int64_t kMostRank = 5;
  check_byte_operand(op, X);
  check_byte_operand(op, W);
  read_convolution(op, parse_convolution(op), false);
  Expansion e(op);
  if (op.rank(X) <= kMostRank) {
    const Ints order = inverse_permutation(channels_last(op.rank(X)));
    const ValueId sums =
        e("QuantizedConv", {e.transpose(e.input(X), order), e.input(W), e.input(XZero), e.input(WZero)},
          op.node().attributes);
    return e.finish({e.transpose(sums, inverse_permutation(order))});
  }
  // Float64 holds any of these sums exactly.
  const auto centred = [&](size_t operand, size_t zero) {
    const ValueId values = e.cast(e.input(operand), DataType::Float64);
    if (!op.has_input(zero)) return values;
    const ValueId zeros = e.reshape(e.input(zero), per_filter(op.count(zero), op.rank(W) - 1));
    return e("Sub", {values, e.cast(zeros, DataType::Float64)});
  };
  e.finish(
      {e.cast(e("Conv", {centred(X, XZero), centred(W, WZero)}, op.node().attributes), DataType::Int32)});
}

// ONNX Runtime's own form may have its channels last.
template <bool kMayHaveChannelsLast>
void qlinear_conv(OpContext& op) {
  enum Input { Image, ImageScale, ImageZero, Weights, WeightScale, WeightZero, YScale, YZero, Offsets };
  const int64_t spatial_rank = std::ssize(spatial_shape(op.shape(Weights)));
  const int64_t filters = op.shape(Weights)[0];
  require(op.count(ImageScale) == 1 && op.count(YScale) == 1,
          "the input and the output must have one scale each");
  require(op.count(WeightScale) == 1 || op.count(WeightScale) == filters,
          "the weights must have one scale, or one for each filter");
  require(!op.has_input(Offsets) || op.type(Offsets) == TensorType{DataType::Int32, {filters}},
          "the bias must be int32[{}]", filters);
  Attributes attributes = passed_on_attributes(op);
  if (kMayHaveChannelsLast) attributes.erase("channels_last");
  const bool channels_last = kMayHaveChannelsLast && op.flag("channels_last");
  const Ints order = inverse_permutation(onnxrun::channels_last(op.rank(Weights)));

  Expansion e(op);
  const ValueId image =
      channels_last ? e.transpose(e.input(Image), inverse_permutation(order)) : e.input(Image);
  ValueId sums =
      e("ConvInteger", {image, e.input(Weights), e.input(ImageZero), e.input(WeightZero)}, attributes);
  if (op.has_input(Offsets))
    sums = e("Add", {sums, e.reshape(e.input(Offsets), per_filter(filters, spatial_rank))});
  const ValueId unit =
      e("Mul", {e.reshape(e.input(ImageScale), {}),
                e.reshape(e.input(WeightScale), per_filter(op.count(WeightScale), spatial_rank))});
  const ValueId result = requantize(e, sums, unit, e.reshape(e.input(YScale), {}), e.input(YZero));
  e.finish({channels_last ? e.transpose(result, order) : result});
}

const OperatorRows kRows{
    {"ConvInteger", 10, 4, conv_integer},
    {"QLinearConv", 10, 9, qlinear_conv<false>},
    {"com.microsoft.QLinearConv", 1, 9, qlinear_conv<true>},
    {"QuantizedConv", 1, IntegerParameters::kInputs, quantized_conv, Internal},
};

}  // namespace
}  // namespace onnxrun
