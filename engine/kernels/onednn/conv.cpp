// Convolutions through oneDNN. On a thread pool it has no fast kernels for channels-first data, so for that
// each run reorders the operands in scratch; the weights then need not be constant.
#include <algorithm>

#include "core/system/storage.h"
#include "kernels/conv/algorithms.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/matmul/blocks.h"
#include "kernels/onednn/onednn.h"

namespace onnxrun::kernels {
namespace {

using dnnl::memory;

constexpr int64_t kNarrowGroup = 8;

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

memory::desc describe_planes(const Convolution& conv, bool is_output, bool channels_last) {
  Shape shape = is_output == conv.transposed ? conv.window.image_shape() : conv.window.windows_shape();
  shape.insert(shape.begin(), {conv.batch, conv.groups * (is_output ? conv.outputs : conv.inputs)});
  return onednn::describe_image(shape, channels_last);
}

memory::desc describe_input(const Convolution& conv, bool channels_last = false) {
  return describe_planes(conv, false, channels_last);
}
memory::desc describe_output(const Convolution& conv, bool channels_last = false) {
  return describe_planes(conv, true, channels_last);
}

memory::desc in_any_layout(const memory::desc& plain) {
  return {plain.get_dims(), memory::data_type::f32, memory::format_tag::any};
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

dnnl::primitive_desc_base describe(const Convolution& conv, const memory::desc& input,
                                   const memory::desc& output, bool has_bias,
                                   const dnnl::primitive_attr& attributes) {
  const WindowGeometry& window = conv.window;
  Ints gaps = window.each(&WindowAxis::dilation);
  for (int64_t& gap : gaps) --gap;
  const memory::desc bias({conv.groups * conv.outputs}, memory::data_type::f32, memory::format_tag::a);
  const auto make = [&]<class Operation>(dnnl::algorithm algorithm) -> dnnl::primitive_desc_base {
    return typename Operation::primitive_desc(
        onednn::engine(), dnnl::prop_kind::forward_inference, algorithm, input,
        in_any_layout(describe_weights(conv)), has_bias ? bias : memory::desc(), output,
        window.each(&WindowAxis::stride), gaps, window.each(&WindowAxis::pad_begin),
        window.each(&WindowAxis::pad_end), attributes, /*allow_empty=*/true);
  };
  return conv.transposed ? make.operator()<dnnl::deconvolution_forward>(dnnl::algorithm::deconvolution_direct)
                         : make.operator()<dnnl::convolution_forward>(dnnl::algorithm::convolution_direct);
}

onednn::Primitive make_reorder(const memory::desc& from, const memory::desc& to) {
  return onednn::Primitive(
      dnnl::reorder::primitive_desc(onednn::engine(), from, onednn::engine(), to, onednn::attributes()));
}

}  // namespace

std::optional<ConvPlan> plan_onednn_conv(const Convolution& conv, bool has_bias) {
  if (!suits_onednn(conv)) return std::nullopt;
  const dnnl::primitive_desc_base descriptor =
      describe(conv, in_any_layout(describe_input(conv)), in_any_layout(describe_output(conv)), has_bias,
               onednn::attributes());
  if (!onednn::is_fast(descriptor)) return std::nullopt;

  const onednn::Primitive convolve(descriptor);
  const onednn::Primitive read_input = make_reorder(describe_input(conv), descriptor.src_desc(0));
  const onednn::Primitive read_weights = make_reorder(describe_weights(conv), descriptor.weights_desc(0));
  const onednn::Primitive write_output = make_reorder(descriptor.dst_desc(0), describe_output(conv));

  // The scratch holds oneDNN's own, the input, the weights and the output.
  const size_t input_at = round_up(std::max({convolve.scratch_bytes(), read_input.scratch_bytes(),
                                             read_weights.scratch_bytes(), write_output.scratch_bytes()}),
                                   kAlignment);
  const size_t weights_at = input_at + round_up(descriptor.src_desc(0).get_size(), kAlignment);
  const size_t output_at = weights_at + round_up(descriptor.weights_desc(0).get_size(), kAlignment);

  auto run = [=](const ConvData<float>& data) {
    std::byte* scratch = data.scratch;
    read_input.run({{DNNL_ARG_FROM, data.input}, {DNNL_ARG_TO, scratch + input_at}}, scratch);
    read_weights.run({{DNNL_ARG_FROM, data.weights}, {DNNL_ARG_TO, scratch + weights_at}}, scratch);
    convolve.run({{DNNL_ARG_SRC, scratch + input_at},
                  {DNNL_ARG_WEIGHTS, scratch + weights_at},
                  {DNNL_ARG_BIAS, data.bias},
                  {DNNL_ARG_DST, scratch + output_at}},
                 scratch);
    write_output.run({{DNNL_ARG_FROM, scratch + output_at}, {DNNL_ARG_TO, data.output}}, scratch);
  };
  return ConvPlan{convolve.name(), output_at + descriptor.dst_desc(0).get_size(), std::move(run)};
}

std::optional<OneDnnConv> plan_narrow_groups_conv(const Convolution& conv, bool has_bias, bool has_residual) {
  if (conv.groups == 1 || conv.outputs >= kNarrowGroup || !suits_onednn(conv)) return std::nullopt;
  dnnl::primitive_attr attributes = onednn::attributes();
  if (has_residual) {
    dnnl::post_ops add_to_output;
    add_to_output.append_sum();
    attributes.set_post_ops(add_to_output);
  }
  const memory::desc output = describe_output(conv, true);
  const dnnl::primitive_desc_base descriptor =
      describe(conv, describe_input(conv, true), output, has_bias, attributes);
  if (!onednn::is_fast(descriptor)) return std::nullopt;

  // The activation is our own, since oneDNN's turn NaN into numbers.
  const onednn::Primitive convolve(descriptor);
  auto run = [convolve, activation = conv.activation,
              count = element_count(output.get_dims())](const ConvData<float>& data) {
    if (data.residual != nullptr) copy_bytes(data.residual, data.output, count * sizeof(float));
    convolve.run({{DNNL_ARG_SRC, data.input},
                  {DNNL_ARG_WEIGHTS, data.weights},
                  {DNNL_ARG_BIAS, data.bias},
                  {DNNL_ARG_DST, data.output}},
                 data.scratch);
    parallel_ranges(count, 1, [&](int64_t begin, int64_t end) {
      activate_rows(activation, data.output + begin, 1, 0, end - begin);
    });
  };
  const memory::desc layout = descriptor.weights_desc(0);
  auto pack = [layout](const Convolution& own, const void* weights, float* packed) {
    const onednn::Primitive reorder = make_reorder(describe_weights(own), layout);
    const Block scratch(reorder.scratch_bytes());
    reorder.run({{DNNL_ARG_FROM, weights}, {DNNL_ARG_TO, packed}}, scratch.data());
  };
  const std::string form = format("onednn {} {} {} {}", layout.get_padded_dims(), layout.get_strides(),
                                  layout.get_inner_blks(), layout.get_inner_idxs());
  return OneDnnConv{{convolve.name(), convolve.scratch_bytes(), std::move(run)},
                    form,
                    ceil_div(layout.get_size(), sizeof(float)),
                    std::move(pack)};
}

}  // namespace onnxrun::kernels
