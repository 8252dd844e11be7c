// Conv and ConvTranspose as models write them, and the channels-last forms that rewrites turn them into.
#include "kernels/conv/conv.h"

#include "core/log.h"
#include "kernels/onednn/version.h"
#include "ops/expansion.h"
#include "ops/fused/offers.h"

namespace onnxrun {
namespace {

using kernels::Convolution;

enum Input : size_t { kImage, kWeights, kBias, kResidual };
enum ExpandedInput : size_t { kPointwiseWeights = 3, kPointwiseBias };

struct Form {
  bool transposed = false;
  bool fused = false;  // channels-last, with an activation
};

const ConvParameters& read_parameters(OpContext& op, bool transposed) {
  require(op.rank(kImage) >= 3 && op.rank(kWeights) == op.rank(kImage),
          "the input and the weights must have the same number of dimensions, at least 3, but are {} and {}",
          op.shape(kImage), op.shape(kWeights));
  return op.parameters<ConvParameters>([&] {
    require(!op.has_attribute("ceil_mode"), "a convolution has no attribute \"ceil_mode\"");
    ConvParameters conv{Window(op, spatial_shape(op.shape(kWeights))), op.attribute<int64_t>("group", 1)};
    if (!transposed) return conv;
    conv.output_padding = op.attribute("output_padding", Ints{});
    conv.output_shape = op.attribute("output_shape", Ints{});
    // As early exporters wrote it.
    if (std::ssize(conv.output_shape) == op.rank(kImage))
      conv.output_shape = spatial_shape(conv.output_shape);
    return conv;
  });
}

void read_channels(OpContext& op, int64_t channels, Convolution& conv) {
  const Shape& weights = op.shape(kWeights);
  require(conv.groups >= 1 && weights[0] % conv.groups == 0,
          "group is {}, but must be a positive divisor of the first dimension of the weights, {}",
          conv.groups, weights);
  conv.outputs = weights[0] / conv.groups;
  conv.inputs = weights[1];
  if (conv.transposed) std::swap(conv.inputs, conv.outputs);
  const int64_t wanted = checked_mul(conv.groups, conv.inputs);
  require(channels == wanted, "the input has {} channels, but weights of {} with group={} need {}", channels,
          weights, conv.groups, wanted);
}

void check_bias(OpContext& op, int64_t channels) {
  if (!op.has_input(kBias)) return;
  require(op.rank(kBias) == 1 && op.count(kBias) >= channels,
          "the bias has the shape {}, but must have a value for each of the {} output channels",
          op.shape(kBias), channels);
  if (op.count(kBias) > channels) {
    log(Severity::Warning, format("{}: the bias has {} values for {} output channels; the rest are ignored",
                                  describe(op.node()), op.count(kBias), channels));
  }
}

// Checks the node and states its output.
Convolution read_convolution(OpContext& op, const ConvParameters& given, Form form) {
  const DataType dtype = op.common_dtype();
  if (form.fused ? dtype != DataType::Float32 : !Floats::has(dtype)) refuse_type(dtype);
  const Shape& input = op.shape(kImage);
  const Shape spatial = spatial_shape(input, form.fused);
  Convolution conv{.batch = input[0], .transposed = form.transposed};
  conv.groups = given.groups;
  read_channels(op, form.fused ? input.back() : input[1], conv);
  const int64_t channels = checked_mul(conv.groups, conv.outputs);
  check_bias(op, channels);

  conv.window = form.transposed ? given.window.transposed(spatial, given.output_padding, given.output_shape)
                                : given.window.over(spatial);
  Shape result = form.transposed ? conv.window.image_shape() : conv.window.windows_shape();

  if (form.fused) {
    require(spatial.size() <= 3, "a fused convolution has at most 3 spatial dimensions");
    conv.activation = given.activation;
    conv.max_pool = given.max_pool;
  }
  if (conv.max_pool) {
    require(kernels::winograd_applies(conv) && !op.has_input(kResidual), "this convolution cannot pool");
    for (int64_t& size : result) size /= 2;
  }
  result = image_shape(conv.batch, channels, result, form.fused);
  if (op.has_input(kResidual)) {
    require(op.shape(kResidual) == result, "the residual is {}, but the result is {}", op.shape(kResidual),
            result);
  }
  op.output(dtype, std::move(result));
  op.flops(conv.flops());
  return conv;
}

template <class T>
kernels::ConvData<T> data_of(const Buffers& io, const T* weights) {
  return {io.in<T>(kImage), weights, io.in<T>(kBias), io.in<T>(kResidual), io.out<T>(), io.scratch};
}

// Without `packed`, the plan reads the weights as the model has them.
void run_plan(OpContext& op, kernels::ConvPlan plan, std::shared_ptr<const Block> packed = nullptr) {
  op.scratch(plan.scratch_bytes);
  op.run(std::move(plan.name), [run = std::move(plan.run), packed = std::move(packed)](const Buffers& io) {
    run(data_of(io, packed ? reinterpret_cast<const float*>(packed->data()) : io.in<float>(kWeights)));
  });
}

std::shared_ptr<const kernels::PackedFilters> pack(OpContext& op, size_t input,
                                                   const kernels::ConvMethod& method, int64_t groups) {
  return op.packed<kernels::PackedFilters>(
      input, format("{} {} in {} groups", method.weights_form, op.shape(input), groups),
      [&](const Tensor& weights) { return method.pack(weights.data()); });
}

void run_channels_last(OpContext& op, const Convolution& conv) {
  const kernels::ConvMethod method =
      kernels::choose_conv_method(conv, {.has_bias = op.has_input(kBias),
                                         .has_residual = op.has_input(kResidual),
                                         .winograd = op.options().optimize == Optimize::Full,
                                         .precision = op.options().precision});
  const auto filters = pack(op, kWeights, method, conv.groups);
  run_plan(op, method.plan(*filters), filters->memory);
}

// With so few output channels in a group, a product for each tap leaves most of every vector idle.
bool prefers_columns(const OpContext& op, const Convolution& conv) {
  constexpr double kLeastFlops = 1 << 16;
  constexpr double kMostGrowth = 8;  // of the columns over the larger image
  if (op.options().optimize == Optimize::Off || conv.outputs > 4 || conv.flops() < kLeastFlops) return false;
  const double image =
      static_cast<double>(conv.batch) * conv.groups * conv.outputs * element_count(conv.window.image_shape());
  const auto col2im_fits = [](const kernels::WindowAxis& axis) {
    return axis.image > 0 && -axis.pad_end < axis.stride;
  };
  return conv.flops() / 2 / conv.inputs <= kMostGrowth * std::max<double>(image, op.count(kImage)) &&
         std::ranges::all_of(conv.window.axes, col2im_fits);
}

// One product gives every tap of every window, and Col2Im adds them up.
void expand_to_columns(OpContext& op, const Convolution& conv) {
  using kernels::WindowAxis;
  const kernels::WindowGeometry& window = conv.window;
  const int64_t channels = conv.groups * conv.outputs;
  const int64_t windows = element_count(window.windows_shape());
  Ints pads = window.each(&WindowAxis::pad_begin);
  for (const WindowAxis& axis : window.axes) pads.push_back(std::max<int64_t>(axis.pad_end, 0));

  Expansion e(op);
  const ValueId weights =
      e.reshape(e.input(kWeights), {conv.groups, conv.inputs, conv.outputs * conv.taps()});
  const ValueId columns = e(conv.inputs == 1 ? "Mul" : "MatMul",
                            {e.transpose(weights, {0, 2, 1}),
                             e.reshape(e.input(kImage), {conv.batch, conv.groups, conv.inputs, windows})});
  const ValueId image = e("Col2Im",
                          {e.reshape(columns, {conv.batch, channels * conv.taps(), windows}),
                           e.ints(window.image_shape()), e.ints(window.kernel_shape())},
                          {{"strides", window.each(&WindowAxis::stride)},
                           {"dilations", window.each(&WindowAxis::dilation)},
                           {"pads", pads}});
  if (!op.has_input(kBias)) return e.finish({image});
  const ValueId bias = e("Slice", {e.input(kBias), e.ints({0}), e.ints({channels})});
  e.finish({e("Add", {image, e.reshape(bias, image_shape(1, channels, Shape(window.rank(), 1)))})});
}

bool has_fused_form(const OpContext& op, const Convolution& conv) {
  if (op.dtype(kImage) != DataType::Float32 || op.rank(kImage) > 5 || !op.is_fixed(kWeights)) return false;
  if (op.has_input(kBias) && (!op.is_fixed(kBias) || op.count(kBias) != conv.groups * conv.outputs))
    return false;
  // oneDNN has far better kernels for depthwise filters in three dimensions, and for several to a channel.
  const bool is_depthwise = !conv.transposed && conv.groups > 1 && conv.inputs == 1;
  return !is_depthwise || !kernels::onednn::version() || op.rank(kImage) == 3 ||
         (op.rank(kImage) == 4 && (conv.outputs == 1 || conv.outputs >= 8));
}

template <bool kTransposed>
void plain_conv(OpContext& op) {
  const Convolution conv =
      read_convolution(op, read_parameters(op, kTransposed), {.transposed = kTransposed});
  if (kTransposed && prefers_columns(op, conv)) return expand_to_columns(op, conv);
  if (has_fused_form(op, conv)) {
    op.any_layout([](const Ints&) { return Relaid{.op = kTransposed ? "FusedConvTranspose" : "FusedConv"}; },
                  LayoutRule::Wish::ChannelsLast);
  }
  if (op.shapes_only()) return;
  if (op.dtype(kImage) == DataType::Float32) {
    if (auto plan = kernels::plan_onednn_conv(conv, op.has_input(kBias)))
      return run_plan(op, std::move(*plan));
  }
  op.run<Floats>(op.dtype(kImage), "plain_conv", [conv]<class T>(const Buffers& io) {
    kernels::convolve_plainly(conv, data_of(io, io.in<T>(kWeights)));
  });
}

Epilogue epilogue_of(const OpContext& op, ConvParameters given, Convolution conv) {
  if (given.max_pool) return {};
  Epilogue epilogue = open_epilogue(op, given, kBias, kResidual);
  epilogue.takes_expansion = !op.has_input(kResidual) && kernels::expansion_pays(conv);
  given.max_pool = conv.max_pool = true;
  if (!op.has_input(kResidual) && op.options().optimize == Optimize::Full && kernels::winograd_pays(conv))
    epilogue.with_max_pool = Parameters::of(std::move(given));
  return epilogue;
}

Divider divider_of(const ConvParameters& given, const Convolution& conv,
                   std::vector<size_t> like_output = {}) {
  const auto with_window = [given](Window window) {
    ConvParameters band = given;
    band.window = std::move(window);
    return Parameters::of(std::move(band));
  };
  return given.window.divider(conv.window, with_window, std::move(like_output), conv.max_pool ? 2 : 1);
}

void fused_conv(OpContext& op) {
  const ConvParameters& given = read_parameters(op, false);
  const Convolution conv = read_convolution(op, given, {.fused = true});
  std::vector<size_t> like_output;
  if (op.has_input(kResidual)) {
    like_output.push_back(kResidual);
    if (op.node().inputs[kResidual] != op.node().inputs[kImage]) op.in_place(kResidual);
  }
  if (!op.shapes_only()) return run_channels_last(op, conv);
  op.divisible(divider_of(given, conv, like_output));
  op.takes_epilogue(epilogue_of(op, given, conv));
}

// A depthwise FusedConv of a pointwise one. Both were checked before they became this.
void expanded_conv(OpContext& op) {
  const ConvParameters& given = read_parameters(op, false);
  const Shape& input = op.shape(kImage);
  const Convolution depthwise{.batch = input[0],
                              .groups = given.groups,
                              .window = given.window.over(spatial_shape(input, true)),
                              .activation = given.activation};
  const Convolution pointwise{.batch = input[0] * input[1] * input[2],
                              .inputs = input[3],
                              .outputs = given.groups,
                              .window = {{kernels::WindowAxis()}}};
  op.output(DataType::Float32, image_shape(input[0], given.groups, depthwise.window.windows_shape(), true));
  op.flops(pointwise.flops() + depthwise.flops());
  if (op.shapes_only()) return op.divisible(divider_of(given, depthwise));

  const auto first = pack(op, kPointwiseWeights, kernels::matrix_method(pointwise, false), 1);
  const auto second = pack(op, kWeights, kernels::choose_conv_method(depthwise, {}), given.groups);
  kernels::ExpandedPlan plan = kernels::plan_expanded_conv({pointwise.inputs, given.expansion, depthwise});
  op.scratch(plan.scratch_bytes);
  op.run("gemm+depthwise", [first, second, run = std::move(plan.run)](const Buffers& io) {
    run({io.in<float>(kImage), first->data(), io.in<float>(kPointwiseBias), second->data(),
         io.in<float>(kBias), io.out<float>(), io.scratch});
  });
}

// By frames, and by rows of the image. A band's pads say all that the output's padding and shape did.
Divider transposed_divider(const ConvParameters& given, const kernels::WindowGeometry& geometry) {
  return [=](int64_t axis, Range rows) -> std::optional<Band> {
    if (axis != 1) return axis == 0 ? std::optional(Band{{{0, 0, rows}}}) : std::nullopt;
    const kernels::WindowAxis& vertical = geometry.axes[0];
    if (vertical.windows == 0) return std::nullopt;
    const auto window_at = [&](int64_t row) {
      return std::clamp<int64_t>((row + vertical.pad_begin) / vertical.stride, 0, vertical.windows - 1);
    };
    const Range windows{window_at(rows.begin - std::max<int64_t>(vertical.extent() - vertical.stride, 0)),
                        window_at(rows.end - 1) + 1};

    Ints before = geometry.each(&kernels::WindowAxis::pad_begin);
    Ints after = geometry.each(&kernels::WindowAxis::pad_end);
    before[0] = rows.begin - vertical.start(windows.begin);
    after[0] = vertical.start(windows.end - 1) + vertical.extent() - rows.end;
    ConvParameters band{.window = given.window.with_pads(before, after),
                        .groups = given.groups,
                        .activation = given.activation};
    return Band{{{0, 1, windows}}, Parameters::of(std::move(band))};
  };
}

void fused_conv_transpose(OpContext& op) {
  const ConvParameters& given = read_parameters(op, true);
  const Convolution conv = read_convolution(op, given, {.transposed = true, .fused = true});
  if (op.shapes_only()) op.divisible(transposed_divider(given, conv.window));
  op.takes_epilogue(open_epilogue(op, given, kBias, std::nullopt));
  if (!op.shapes_only()) run_channels_last(op, conv);
}

const OperatorRows kRows{
    {"Conv", 1, 3, plain_conv<false>, WidensHalves},
    {"ConvTranspose", 1, 3, plain_conv<true>, WidensHalves},
    {"FusedConv", 1, 4, fused_conv, Internal},
    {"ExpandedConv", 1, 5, expanded_conv, Internal},
    {"FusedConvTranspose", 1, 3, fused_conv_transpose, Internal},
};

}  // namespace

}  // namespace onnxrun
