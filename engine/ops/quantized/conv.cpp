// ConvInteger and QLinearConv.
#include "ops/quantized/operands.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

enum Input { X, W, XZero, WZero };

constexpr int64_t kBlock = 64;  // windows in one product

void copy_every(int64_t step, const uint8_t* source, int64_t count, uint8_t* target) {
  if (step == 1) {
    std::memcpy(target, source, count);
    return;
  }
  for (int64_t i = 0; i < count; ++i) target[i] = source[i * step];
}

// Lays the windows of one group's channels out as the columns of a right-hand matrix.
struct Unfolder {
  kernels::WindowGeometry geometry;
  int64_t taps = element_count(geometry.kernel_shape());
  int64_t pixels = element_count(geometry.image_shape());
  int64_t channels = 0;
  kernels::WidenedLayout layout{channels * taps};

  // Fills `columns`, a matrix that is kBlock wide, with bytes of the image or else with `padding`.
  void unfold(const uint8_t* image, uint8_t padding, Range windows, uint8_t* columns) const {
    std::fill_n(columns, layout.depth * kBlock, padding);
    const kernels::WindowAxis& last = geometry.axes.back();
    for (int64_t line = windows.begin / last.windows; line * last.windows < windows.end; ++line) {
      const int64_t origin = line * last.windows;
      for (int64_t tap = 0; tap < taps && channels > 0; ++tap) {
        const Range on_image = last.windows_with(tap % last.kernel);
        const int64_t first = std::max(on_image.begin, windows.begin - origin);
        const int64_t count = std::min(on_image.end, windows.end - origin) - first;
        const std::optional<int64_t> pixel = count > 0 ? pixel_of(origin + first, tap) : std::nullopt;
        for (int64_t channel = 0; pixel && channel < channels; ++channel) {
          copy_every(last.stride, image + channel * pixels + *pixel, count,
                     columns + (channel * taps + tap) * kBlock + origin + first - windows.begin);
        }
      }
    }
  }

  // Nothing if that tap of that window is in the padding.
  std::optional<int64_t> pixel_of(int64_t window, int64_t tap) const {
    int64_t pixel = 0;
    int64_t stride = 1;
    for (int64_t index = geometry.rank() - 1; index >= 0; --index) {
      const kernels::WindowAxis& axis = geometry.axes[index];
      const int64_t at = axis.start(window % axis.windows) + tap % axis.kernel * axis.dilation;
      if (at < 0 || at >= axis.image) return std::nullopt;
      pixel += at * stride;
      stride *= axis.image;
      window /= axis.windows;
      tap /= axis.kernel;
    }
    return pixel;
  }
};

// The shape in which one value for each filter lines up with a tensor that has `after` more axes.
Shape per_filter(int64_t count, int64_t after) {
  Shape shape(after + 1, 1);
  shape[0] = count;
  return shape;
}

// Float32 holds every sum of this many products of bytes exactly, and has a far better depthwise kernel.
constexpr int64_t kExactTaps = (1 << 24) / (255 * 255);

void expand_to_float(OpContext& op) {
  Expansion e(op);
  const ValueId one = e.scalar(1, DataType::Float32);
  ValueId weights = e.cast(e.input(W), DataType::Float32);
  if (op.has_input(WZero)) {
    const ValueId zero_points = e.reshape(e.input(WZero), per_filter(op.count(WZero), op.rank(W) - 1));
    weights = e("Sub", {weights, e.cast(zero_points, DataType::Float32)});
  }
  const ValueId image = e("DequantizeLinear", {e.input(X), one, e.input(XZero)});
  e.finish({e.cast(e("Conv", {image, weights}, op.node().attributes), DataType::Int32)});
}

void conv_integer(OpContext& op) {
  const ByteOperand x(op, X);
  const ByteOperand w(op, W);
  const auto groups = op.attribute<int64_t>("group", 1);
  const auto geometry = Window(op, spatial_shape(op.shape(W))).over(spatial_shape(op.shape(X)));
  const int64_t filters = op.shape(W)[0];
  const int64_t channels = op.shape(W)[1];
  require(groups > 0 && filters % groups == 0 && op.shape(X)[1] == checked_mul(channels, groups),
          "weights of the shape {} in {} groups do not fit an input of the shape {}", op.shape(W), groups,
          op.shape(X));
  require(!op.has_input(XZero) || op.count(XZero) == 1, "the input must have one zero point");
  require(!op.has_input(WZero) || op.count(WZero) == 1 || op.shape(WZero) == Shape{filters},
          "the weights must have one zero point, or one for each filter");
  const Unfolder unfolder{.geometry = geometry, .channels = channels};
  if (groups > 1 && groups == filters && channels == 1 && unfolder.taps <= kExactTaps) {
    expand_to_float(op);
    return;
  }
  const Shape shape = image_shape(op.shape(X)[0], filters, geometry.windows_shape());
  op.output(DataType::Int32, shape);
  if (op.shapes_only()) return;

  const kernels::WidenedLayout layout = unfolder.layout;
  const int64_t widened_size = layout.right_size(kBlock);
  const int64_t block_size = widened_size + widened_size / 2;  // followed by the same as bytes
  int64_t scratch = checked_mul(block_size, thread_count() * int64_t{sizeof(int16_t)});
  const auto weights = w.widened(
      op, layout.left_size(filters), scratch,
      [=](auto& operand, auto& io, int16_t* to) { widen_left(operand.matrix(io), filters, layout, to); });
  op.scratch(scratch);
  op.flops(2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(layout.depth));

  const int64_t windows = element_count(geometry.windows_shape());
  const int64_t blocks = ceil_div(windows, kBlock);
  const int64_t rows = filters / groups;
  op.run("integer gemm", [=](const Buffers& io) {
    const int16_t* left = weights(io);
    for_each_product(shape[0] * groups * blocks, [&](int64_t task, int worker) {
      const int64_t plane = task / blocks;  // one group of one image
      const int64_t first = task % blocks * kBlock;
      const Range block{first, std::min(first + kBlock, windows)};
      int16_t* columns = reinterpret_cast<int16_t*>(io.scratch) + worker * block_size;
      auto* bytes = reinterpret_cast<uint8_t*>(columns + widened_size);
      kernels::ByteMatrix image = x.matrix(io, plane * channels * unfolder.pixels);
      unfolder.unfold(image.data, image.zero_points != nullptr ? *image.zero_points : 0, block, bytes);
      image.data = bytes;
      widen_right(image, layout, kBlock, columns);
      kernels::integer_gemm({layout, rows, block.size(), left + layout.left_size(plane % groups * rows),
                             columns, io.out<int32_t>() + plane * rows * windows + first, windows});
    });
  });
}

void qlinear_conv(OpContext& op) {
  enum Input { Image, ImageScale, ImageZero, Weights, WeightScale, WeightZero, YScale, YZero, Bias };
  const int64_t spatial_rank = std::ssize(spatial_shape(op.shape(Weights)));
  const int64_t filters = op.shape(Weights)[0];
  require(op.count(ImageScale) == 1 && op.count(YScale) == 1,
          "the input and the output must have one scale each");
  require(op.count(WeightScale) == 1 || op.count(WeightScale) == filters,
          "the weights must have one scale, or one for each filter");
  Expansion e(op);
  ValueId sums = e("ConvInteger", {e.input(Image), e.input(Weights), e.input(ImageZero), e.input(WeightZero)},
                   passed_on_attributes(op));
  if (op.has_input(Bias))
    sums = e("Add", {sums, e.reshape(e.input(Bias), per_filter(filters, spatial_rank))});
  const ValueId unit =
      e("Mul", {e.reshape(e.input(ImageScale), {}),
                e.reshape(e.input(WeightScale), per_filter(op.count(WeightScale), spatial_rank))});
  e.finish({requantize(e, sums, unit, e.reshape(e.input(YScale), {}), e.input(YZero))});
}

const OperatorRows kRows{
    {"ConvInteger", 10, 4, conv_integer},
    {"QLinearConv", 10, 9, qlinear_conv},
};

}  // namespace
}  // namespace onnxrun
