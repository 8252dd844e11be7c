// The attributes that convolutions, pools and Col2Im share, and the one calculation of their padding.
#pragma once

#include "kernels/conv/window_geometry.h"
#include "ops/op.h"

namespace onnxrun {

class Window {
 public:
  // Reads and checks kernel_shape, strides, dilations, pads, auto_pad and ceil_mode.
  explicit Window(OpContext& op);
  // For a kernel whose shape the weights or an input give. kernel_shape, if present, must agree with it.
  Window(OpContext& op, Shape kernel);

  // The windows on an image of this spatial shape. For Col2Im that is the output's.
  kernels::WindowGeometry over(const Shape& image) const;

  // For ConvTranspose, whose input has an element for each window: finds the image. Either list may be empty.
  kernels::WindowGeometry transposed(const Shape& windows, const Ints& output_padding,
                                     const Shape& output_shape) const;

  // Divides a channels-last node, whose input 0 is the image, by frames (axis 0) and by rows (axis 1).
  // `like_output` are inputs of the output's shape. Each output row stands for `windows_per_row` rows of
  // windows, which is 2 after a fused pool.
  // `with_window` makes the node's parameters for a band's own padding.
  Divider divider(const kernels::WindowGeometry& geometry, std::function<Parameters(Window)> with_window,
                  std::vector<size_t> like_output = {}, int64_t windows_per_row = 1) const;

  bool pads_to_same() const { return auto_pad_ == AutoPad::SameUpper || auto_pad_ == AutoPad::SameLower; }
  // Adds to the padding of a window that does not pad to the same size.
  void pad(std::span<const int64_t> before, std::span<const int64_t> after);
  Window with_pads(std::span<const int64_t> before, std::span<const int64_t> after) const;

  // Single pixels, each once, in two dimensions.
  bool is_pointwise() const { return axes_ == std::vector(2, kernels::WindowAxis()); }
  // 2x2 with strides of 2, and no padding of its own.
  bool is_plain_halving() const;
  // Whether such a window would still cover the last row or column of an odd image.
  bool covers_odd_end() const { return pads_to_same() || (ceil_mode_ && auto_pad_ == AutoPad::NotSet); }

  bool operator==(const Window&) const = default;

 private:
  enum class AutoPad { NotSet, SameUpper, SameLower, Valid };

  int64_t leading_share(int64_t padding) const;
  void require_rank(const Shape& spatial) const;

  std::vector<kernels::WindowAxis> axes_;  // without `image` and `windows`
  AutoPad auto_pad_ = AutoPad::NotSet;
  bool ceil_mode_ = false;
};

// How an [N, C, spatial...] value lies when it is stored channels-last.
Ints channels_last(int64_t rank);

// The parameters of a pool.
const Window& pool_window(OpContext& op);

// The dimensions of an image tensor other than its batch and channels. Refuses a rank below 3.
Shape spatial_shape(const Shape& shape, bool channels_last = false);

// [batch, channels, spatial...], or [batch, spatial..., channels].
Shape image_shape(int64_t batch, int64_t channels, const Shape& spatial, bool channels_last = false);

}  // namespace onnxrun
