// The depthwise kernel on part of a frame, for an algorithm that makes its input as it goes.
#pragma once

#include "kernels/conv/conv.h"

namespace onnxrun::kernels {

struct DepthwiseBlock {
  Range lines;  // of windows
  Range windows;
  int64_t kept_rows;  // row r of the image is row r % kept_rows of the input
};

// Both take a convolution in two dimensions. `frame` has the addresses of one frame, and scratch of its own.
size_t depthwise_scratch_bytes(const Convolution& conv);
void convolve_depthwise(const Convolution& conv, const ConvData<float>& frame, const DepthwiseBlock& block);

}  // namespace onnxrun::kernels
