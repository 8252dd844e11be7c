// Exact convolutions of bytes, channels-last, in up to three dimensions. Padding counts as the zero point.
#pragma once

#include <optional>

#include "kernels/conv/window_geometry.h"
#include "kernels/matmul/int8.h"

namespace onnxrun::kernels {

struct ByteConvolution {
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t inputs = 1;     // channels in each group
  int64_t outputs = 1;    // likewise
  WindowGeometry window;  // of rank 3

  int64_t taps() const { return window.axes[0].kernel * window.axes[1].kernel * window.axes[2].kernel; }
  int64_t pixels() const {
    return batch * window.axes[0].windows * window.axes[1].windows * window.axes[2].windows;
  }
};

// Gathers the windows a block at a time as the rows of a product. It takes any convolution.
BytePlan plan_byte_gemm_conv(const ByteConvolution& conv);

// One input and one output channel in each group, in up to two dimensions.
std::optional<BytePlan> plan_byte_depthwise_conv(const ByteConvolution& conv);

// Winograd's F(2x2, 3x3) in 16-bit integers, which needs 4 multiplications for 9.
std::optional<BytePlan> plan_byte_winograd_conv(const ByteConvolution& conv);
bool byte_winograd_pays(const ByteConvolution& conv);

}  // namespace onnxrun::kernels
