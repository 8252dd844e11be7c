// The microkernel in float32.
#include <utility>

#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/f32.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

PanelFormat panel_format() { return {tile::kLanes, tile::kPanelWidth}; }

HWY_FLATTEN void activate_rows(const Activation& activation, float* data, int64_t rows, int64_t stride,
                               int64_t columns) {
  if (stride == columns) columns *= std::exchange(rows, 1);
  for (int64_t r = 0; r < rows; ++r) activate_row(activation, data + r * stride, data + r * stride, columns);
}

void multiply_f32_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                        const GemmOutput& c, const Lookahead& lookahead) {
  tile::multiply<tile::Float32>(rows, a, a_stride, b, depth, c, lookahead);
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(panel_format);
HWY_EXPORT(activate_rows);
HWY_EXPORT(multiply_f32_block);

PanelFormat panel_format() { return HWY_DYNAMIC_DISPATCH(panel_format)(); }

void activate_rows(const Activation& activation, float* data, int64_t rows, int64_t stride, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(activate_rows)(activation, data, rows, stride, columns);
}

void multiply_f32_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                        const GemmOutput& c, const Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_f32_block)(rows, a, a_stride, b, depth, c, lookahead);
}

}  // namespace onnxrun::kernels
#endif
