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

}  // namespace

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
