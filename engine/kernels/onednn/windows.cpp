#include "kernels/onednn/windows.h"

#include <algorithm>

#include "kernels/onednn/onednn.h"

namespace onnxrun::kernels::onednn {
namespace {

constexpr int64_t kMostElements = INT32_MAX / sizeof(float);  // its kernels count bytes in 32 bits

std::optional<FloatKernel> if_fast(const dnnl::primitive_desc_base& descriptor) {
  if (!is_fast(descriptor)) return std::nullopt;
  const Primitive primitive(descriptor);
  return FloatKernel{primitive.name(), primitive.scratch_bytes(),
                     [primitive](const float* input, float* output, std::byte* scratch) {
                       primitive.run({{DNNL_ARG_SRC, input}, {DNNL_ARG_DST, output}}, scratch);
                     }};
}

// oneDNN counts ceil_mode's overhang as padding, and is slow or wrong with dilation and with empty windows.
bool agrees(const Pool& pool, const WindowAxis& axis) {
  constexpr int64_t kLargestKernel = 32;  // its code grows with the kernel
  return axis.dilation == 1 && axis.kernel <= std::min(axis.image, kLargestKernel) &&
         axis.stride <= axis.image && axis.pad_begin < axis.kernel && axis.overhang() < axis.kernel &&
         (pool.kind == Pool::Kind::Average || axis.overhang() <= axis.pad_end);
}

}  // namespace

std::optional<FloatKernel> plan_pool(const Pool& pool) {
  const WindowGeometry& geometry = pool.geometry;
  const bool is_average = pool.kind == Pool::Kind::Average || pool.kind == Pool::Kind::AverageWithPadding;
  // Its vectors run along channels, so it would transpose a channels-first image there and back.
  if (!is_average || pool.pixel == 1 || geometry.rank() > 3 ||
      !std::ranges::all_of(geometry.axes, [&](const WindowAxis& axis) { return agrees(pool, axis); })) {
    return std::nullopt;
  }
  Shape input{pool.planes, pool.pixel};
  Shape output = input;
  Ints end_padding;
  for (const WindowAxis& axis : geometry.axes) {
    input.push_back(axis.image);
    output.push_back(axis.windows);
    end_padding.push_back(std::max<int64_t>(axis.overhang(), 0));
  }
  if (std::max(element_count(input), element_count(output)) > kMostElements) return std::nullopt;
  return if_fast(dnnl::pooling_forward::primitive_desc(
      engine(), dnnl::prop_kind::forward_inference,
      pool.kind == Pool::Kind::Average ? dnnl::algorithm::pooling_avg_exclude_padding
                                       : dnnl::algorithm::pooling_avg_include_padding,
      describe_image(input, true), describe_image(output, true), geometry.each(&WindowAxis::stride),
      geometry.kernel_shape(), Ints(geometry.rank(), 0), geometry.each(&WindowAxis::pad_begin), end_padding,
      attributes(), true));
}

std::optional<FloatKernel> plan_tiling(const WindowGeometry& geometry, int64_t planes) {
  const auto tiles = [](const WindowAxis& axis) {
    return axis.stride == axis.kernel && axis.dilation == 1 && axis.pad_begin == 0 && axis.overhang() == 0;
  };
  const int64_t rank = geometry.rank();
  if (2 * rank + 1 > DNNL_MAX_NDIMS || !std::ranges::all_of(geometry.axes, tiles)) return std::nullopt;
  Shape shape(2 * rank + 1, planes);
  Ints image_strides(shape.size());
  int64_t stride = 1;
  for (int64_t index = rank; index-- > 0;) {
    const WindowAxis& axis = geometry.axes[index];
    shape[1 + index] = axis.kernel;
    image_strides[1 + index] = stride;
    shape[1 + rank + index] = axis.windows;
    image_strides[1 + rank + index] = stride * axis.kernel;
    stride *= axis.image;
  }
  image_strides[0] = stride;
  if (planes * stride > kMostElements) return std::nullopt;
  constexpr auto kFloat = dnnl::memory::data_type::f32;
  return if_fast(dnnl::reorder::primitive_desc(engine(), {shape, kFloat, strides_of(shape)}, engine(),
                                               {shape, kFloat, image_strides}, attributes(), true));
}

}  // namespace onnxrun::kernels::onednn
