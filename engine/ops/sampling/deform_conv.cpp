// DeformConv: the image is sampled at every displaced tap, and the samples are multiplied by the weights.
#include "kernels/sample/point_sampler.h"
#include "ops/expansion.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

enum Input : size_t { kX, kWeights, kOffsets, kBias, kMask };

// From an image and its offsets to [batch, channels, taps, windows].
void deformed_columns(OpContext& op) {
  const auto groups = op.attribute<int64_t>("offset_group", 1);
  const Shape& shape = op.shape(0);
  const kernels::WindowGeometry geometry = Window(op).over(spatial_shape(shape));
  const int64_t rank = geometry.rank();
  const int64_t taps = element_count(geometry.kernel_shape());
  const int64_t windows = element_count(geometry.windows_shape());
  op.output(op.dtype(0), {shape[0], shape[1], taps, windows});

  const kernels::PointSampler sampler{.image = geometry.image_shape(),
                                      .dtype = op.dtype(0),
                                      .images = shape[0] * groups,
                                      .channels = shape[1] / groups,
                                      .points = taps * windows};
  require(sampler.taps() <= kernels::PointSampler::kMostTaps, "{} dimensions are too many to interpolate in",
          rank);
  op.run<Floats>(op.common_dtype(), "sample", [=]<class T>(const Buffers& io) {
    sampler.run(io.in(0), io.out(), [&](int64_t image, int64_t point, double* coordinates) {
      int64_t tap = point / windows;
      int64_t window = point % windows;
      const T* offsets = io.in<T>(1) + (image * taps + tap) * rank * windows + window;
      for (int64_t index = rank; index-- > 0;) {
        const kernels::WindowAxis& axis = geometry.axes[index];
        const int64_t position = axis.start(window % axis.windows) + tap % axis.kernel * axis.dilation;
        coordinates[index] = static_cast<double>(position) + offsets[index * windows];
        window /= axis.windows;
        tap /= axis.kernel;
      }
    });
  });
}

void deform_conv(OpContext& op) {
  const auto groups = op.attribute<int64_t>("group", 1);
  const auto offset_groups = op.attribute<int64_t>("offset_group", 1);
  const Shape& shape = op.shape(kX);
  const Shape& weights = op.shape(kWeights);
  const Shape kernel = spatial_shape(weights);
  const Shape windows = Window(op, kernel).over(spatial_shape(shape)).windows_shape();
  const int64_t batch = shape[0];
  const int64_t channels = shape[1];
  const int64_t filters = weights[0];
  if (!Floats::has(op.common_dtype())) refuse_type(op.dtype(kX));
  require(groups > 0 && filters % groups == 0 && checked_mul(weights[1], groups) == channels,
          "weights of {} in {} groups do not fit an input of {}", weights, groups, shape);
  require(offset_groups > 0 && channels % offset_groups == 0,
          "{} channels do not divide into {} offset groups", channels, offset_groups);
  const int64_t taps = element_count(kernel);
  const int64_t points = element_count(windows);
  const auto require_shape = [&](size_t index, std::string_view name, const Shape& wanted) {
    if (op.has_input(index))
      require(op.shape(index) == wanted, "the {} must be {}, but is {}", name, wanted, op.shape(index));
  };
  require(op.has_input(kOffsets), "the offsets are missing");
  const int64_t group_taps = checked_mul(offset_groups, taps);
  require_shape(kOffsets, "offset", image_shape(batch, checked_mul(group_taps, std::ssize(kernel)), windows));
  require_shape(kMask, "mask", image_shape(batch, group_taps, windows));
  require_shape(kBias, "bias", {filters});

  Expansion e(op);
  Attributes attributes = op.node().attributes;
  attributes.erase("group");
  attributes.set("kernel_shape", kernel);
  ValueId columns = e("DeformedColumns", {e.input(kX), e.input(kOffsets)}, attributes);
  if (op.has_input(kMask)) {
    columns = e("Mul", {e.reshape(columns, {batch, offset_groups, channels / offset_groups, taps, points}),
                        e.reshape(e.input(kMask), {batch, offset_groups, 1, taps, points})});
  }
  const int64_t depth = weights[1] * taps;
  ValueId y = e("MatMul", {e.reshape(e.input(kWeights), {groups, filters / groups, depth}),
                           e.reshape(columns, {batch, groups, depth, points})});
  if (op.has_input(kBias)) y = e("Add", {y, e.reshape(e.input(kBias), {groups, filters / groups, 1})});
  e.finish({e.reshape(y, image_shape(batch, filters, windows))});
}

const OperatorRows kRows{
    {"DeformConv", 19, 5, deform_conv, WidensHalves},
    {"DeformedColumns", 1, 2, deformed_columns, Internal},
};

}  // namespace
}  // namespace onnxrun
