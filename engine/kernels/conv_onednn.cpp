// Channels-first convolutions through oneDNN, which reads ONNX's weights as they lie.
#include <algorithm>

#include "kernels/conv.h"
#include "kernels/onednn.h"

namespace onnxrun::kernels {
namespace {

using dnnl::memory;

// oneDNN counts in 32 bits, and its kernels assume that every window touches the image.
bool suits_onednn(const Convolution& conv) {
  constexpr int64_t kLargest = 1 << 20;
  constexpr double kMostElements = 1 << 30;
  const auto is_ordinary = [](const WindowAxis& axis) {
    return axis.image > 0 && std::max({axis.image, axis.stride, axis.dilation, axis.extent()}) < kLargest &&
           std::max(axis.pad_begin, axis.pad_end) < axis.extent() && axis.pad_end > -axis.stride;
  };
  const double plane =
      std::max(element_count(conv.window.image_shape()), element_count(conv.window.windows_shape()));
  return conv.window.rank() <= 3 && conv.flops() > 0 && std::ranges::all_of(conv.window.axes, is_ordinary) &&
         plane * conv.groups * std::max(conv.inputs, conv.outputs) < kMostElements &&
         plane * conv.taps() * (conv.transposed ? conv.outputs : conv.inputs) < kMostElements;
}

memory::desc describe_planes(const Convolution& conv, int64_t channels, Shape shape) {
  shape.insert(shape.begin(), {conv.batch, conv.groups * channels});
  return onednn::describe_image(shape, false);
}

// oneDNN names the axes [group, output, input, kernel...] in both directions.
memory::desc describe_weights(const Convolution& conv) {
  Shape shape = conv.window.kernel_shape();
  shape.insert(shape.begin(), {conv.groups, conv.outputs, conv.inputs});
  if (conv.transposed) std::swap(shape[1], shape[2]);
  Ints strides = strides_of(shape);
  if (conv.transposed) {
    std::swap(shape[1], shape[2]);
    std::swap(strides[1], strides[2]);
  }
  if (conv.groups == 1) {
    shape.erase(shape.begin());
    strides.erase(strides.begin());
  }
  return {shape, memory::data_type::f32, strides};
}

template <class Operation>
dnnl::primitive_desc_base describe(const Convolution& conv, dnnl::algorithm algorithm, bool has_bias) {
  const WindowGeometry& window = conv.window;
  const Shape image = window.image_shape();
  const Shape windows = window.windows_shape();
  Ints gaps = window.each(&WindowAxis::dilation);
  for (int64_t& gap : gaps) --gap;
  const memory::desc bias({conv.groups * conv.outputs}, memory::data_type::f32, memory::format_tag::a);
  return typename Operation::primitive_desc(
      onednn::engine(), dnnl::prop_kind::forward_inference, algorithm,
      describe_planes(conv, conv.inputs, conv.transposed ? windows : image), describe_weights(conv),
      has_bias ? bias : memory::desc(),
      describe_planes(conv, conv.outputs, conv.transposed ? image : windows),
      window.each(&WindowAxis::stride), gaps, window.each(&WindowAxis::pad_begin),
      window.each(&WindowAxis::pad_end), onednn::attributes(), /*allow_empty=*/true);
}

}  // namespace

std::optional<ConvPlan> plan_onednn_conv(const Convolution& conv, bool has_bias) {
  if (!suits_onednn(conv)) return std::nullopt;
  const dnnl::primitive_desc_base descriptor =
      conv.transposed
          ? describe<dnnl::deconvolution_forward>(conv, dnnl::algorithm::deconvolution_direct, has_bias)
          : describe<dnnl::convolution_forward>(conv, dnnl::algorithm::convolution_direct, has_bias);
  if (!onednn::is_fast(descriptor)) return std::nullopt;

  const onednn::Primitive primitive(descriptor);
  return ConvPlan{primitive.name(), primitive.scratch_bytes(), [primitive](const ConvData<float>& data) {
                    primitive.run({{DNNL_ARG_SRC, data.input},
                                   {DNNL_ARG_WEIGHTS, data.weights},
                                   {DNNL_ARG_BIAS, data.bias},
                                   {DNNL_ARG_DST, data.output}},
                                  data.scratch);
                  }};
}

}  // namespace onnxrun::kernels
