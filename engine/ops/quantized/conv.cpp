// ConvInteger and QLinearConv.
#include <array>

#include "core/limits.h"
#include "ops/quantized/operands.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

enum Input { X, W, XZero, WZero };

constexpr int64_t kBlock = 64;  // windows in one product

// Lays the windows of one group's channels out as the columns of a right-hand matrix.
struct Unfolder {
  kernels::WindowGeometry geometry;
  Shape kernel = geometry.kernel_shape();
  int64_t taps = element_count(kernel);
  int64_t pixels = element_count(geometry.image_shape());
  int64_t channels = 0;
  kernels::WidenedLayout layout{channels * taps};

  void unfold(const kernels::ByteMatrix& image, Range windows, int16_t* columns) const {
    constexpr int64_t kPanel = kernels::WidenedLayout::kPanel;
    constexpr int64_t kPadding = -1;
    const int64_t rank = geometry.rank();
    std::array<std::array<int64_t, kBlock>, limits::kRank> starts;
    for (int64_t i = 0; i < windows.size(); ++i) {
      for (int64_t axis = rank - 1, rest = windows.begin + i; axis >= 0;
           rest /= geometry.axes[axis--].windows) {
        starts[axis][i] = geometry.axes[axis].start(rest % geometry.axes[axis].windows);
      }
    }

    std::fill_n(columns, layout.right_size(windows.size()), 0);
    const int zero_point = image.zero_point(0);
    std::array<int64_t, limits::kRank> tap{};
    for (int64_t row = 0; row < taps; ++row, next_index(std::span(tap).first(rank), kernel)) {
      std::array<int64_t, kBlock> offsets{};
      for (int64_t axis = 0; axis < rank; ++axis) {
        const kernels::WindowAxis& along = geometry.axes[axis];
        for (int64_t i = 0; i < windows.size(); ++i) {
          const int64_t at = starts[axis][i] + tap[axis] * along.dilation;
          offsets[i] = offsets[i] == kPadding || at < 0 || at >= along.image ? kPadding
                                                                             : offsets[i] * along.image + at;
        }
      }
      for (int64_t i = 0; i < windows.size(); ++i) {
        if (offsets[i] == kPadding) continue;
        int16_t* column = columns + layout.right_index(0, i);
        for (int64_t channel = 0, k = row; channel < channels; ++channel, k += taps) {
          column[(k & ~1) * kPanel + (k & 1)] =
              static_cast<int16_t>(image.value(channel * pixels + offsets[i]) - zero_point);
        }
      }
    }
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
  const int64_t block_size = layout.right_size(kBlock);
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
      unfolder.unfold(x.matrix(io, plane * channels * unfolder.pixels), block, columns);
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
