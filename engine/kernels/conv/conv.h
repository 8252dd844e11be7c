// The algorithms for convolution, behind one interface.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "kernels/conv/window_geometry.h"
#include "kernels/simd/activation.h"

namespace onnxrun::kernels {

struct Convolution {
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t inputs = 1;   // channels in each group
  int64_t outputs = 1;  // likewise
  WindowGeometry window;
  bool transposed = false;  // the input has an element for each window, and the output is the image

  // For the channels-last algorithms: the result is max_pool(activation(convolution + bias + residual)).
  Activation activation;
  bool max_pool = false;                 // 2x2 at stride 2
  Precision precision = Precision::F32;  // only plan_gemm_conv and its weights can be bf16

  int64_t taps() const { return element_count(window.kernel_shape()); }
  double flops() const {
    return 2.0 * batch * element_count(window.windows_shape()) * groups * inputs * outputs * taps();
  }
};

template <class T>
struct ConvData {
  const T* input = nullptr;
  const T* weights = nullptr;
  const T* bias = nullptr;      // may be null
  const T* residual = nullptr;  // may be null, or the output itself
  T* output = nullptr;
  std::byte* scratch = nullptr;
};

// A convolution made ready for its shapes and for the current number of threads.
struct ConvPlan {
  std::string name;
  size_t scratch_bytes = 0;
  std::function<void(const ConvData<float>&)> run;
};

// Channels first, with the weights in ONNX's layout, in both directions.

// Any rank and any geometry. T is float or double.
template <class T>
void convolve_plainly(const Convolution& conv, const ConvData<T>& data);

// Nothing where oneDNN has no fast kernel, or would differ from ONNX.
std::optional<ConvPlan> plan_onednn_conv(const Convolution& conv, bool has_bias);

// Channels last, in up to three dimensions, with packed weights. They are packed from floats in ONNX's
// layout, at any address.

// For each group a packed matrix of [tap][input] by [output], which GEMM and Winograd both read.
int64_t packed_conv_floats(const Convolution& conv);
void pack_conv_weights(const Convolution& conv, const void* weights, float* packed);

// Gathers the windows a block at a time as the rows of a matrix product. It does not pool.
ConvPlan plan_gemm_conv(const Convolution& conv);

// Winograd's F(4x4, 3x3), which needs a quarter of the multiplications. It alone pools.
bool winograd_applies(const Convolution& conv);
bool winograd_pays(const Convolution& conv);
ConvPlan plan_winograd_conv(const Convolution& conv);

// One input and one output channel in each group, in up to two dimensions. The weights are [tap][channel].
bool is_depthwise(const Convolution& conv);
void pack_depthwise_weights(const Convolution& conv, const void* weights, float* packed);
ConvPlan plan_depthwise_conv(const Convolution& conv);

// Groups that are too narrow to fill a vector go to oneDNN, whose form of the weights may depend on the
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
