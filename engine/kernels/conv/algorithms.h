// The channels-last algorithms that choose_conv_method picks from, each with its form of the weights.
#pragma once

#include "kernels/conv/conv.h"

namespace onnxrun::kernels {

// For each group a packed matrix of [tap][input] by [output], which the next five all read.
int64_t packed_conv_floats(const Convolution& conv);
void pack_conv_weights(const Convolution& conv, const void* weights, float* packed);

// A matrix product, which gathers the windows a block at a time unless they are single pixels.
bool is_pointwise(const Convolution& conv);
ConvPlan plan_gemm_conv(const Convolution& conv);

// Reads the windows in place, and skips taps that lie in the padding. Float32 alone.
ConvPlan plan_direct_conv(const Convolution& conv);

// Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
bool suit_winograd(const Convolution& conv, const void* weights, const float* packed);
ConvPlan plan_winograd_conv(const Convolution& conv);

// Winograd's algorithm along one axis, for 3 to 7 taps, which needs about half the multiplications.
bool winograd_pays_along_lines(const Convolution& conv);
ConvPlan plan_winograd_line_conv(const Convolution& conv);

// Direct sums in Winograd's tiles, for a convolution that pools and whose filters do not suit Winograd.
ConvPlan plan_direct_tiles_conv(const Convolution& conv);

// One group with outputs that would leave most of a vector idle. The weights are [output][tap][input].
inline constexpr int64_t kFewOutputs = 4;
bool has_few_outputs(const Convolution& conv);
void pack_few_outputs_weights(const Convolution& conv, const void* weights, float* packed);
ConvPlan plan_few_outputs_conv(const Convolution& conv);

// As many inputs as outputs in each group, and several whole groups to a vector, in up to two dimensions. The
// weights are [vector][tap][input][lane].
bool is_depthwise(const Convolution& conv);
int64_t packed_depthwise_floats(const Convolution& conv);
void pack_depthwise_weights(const Convolution& conv, const void* weights, float* packed);
ConvPlan plan_depthwise_conv(const Convolution& conv);

// Other groups that are too narrow to fill a vector go to oneDNN, whose form of the weights may depend on the
// image.
struct OneDnnConv {
  ConvPlan plan;
  std::string weights_form;
  int64_t packed_floats;
  std::function<void(const Convolution&, const void* weights, float* packed)> pack;
};
std::optional<OneDnnConv> plan_narrow_groups_conv(const Convolution& conv, bool has_bias, bool has_residual);

// For each group and tap a packed matrix of [input] by [output]. It takes no residual.
int64_t packed_transposed_conv_floats(const Convolution& conv);
void pack_transposed_conv_weights(const Convolution& conv, const void* weights, float* packed);
ConvPlan plan_transposed_conv(const Convolution& conv);

}  // namespace onnxrun::kernels
