// The algorithms for convolution, behind one interface.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/system/storage.h"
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

struct PackedFilters {
  std::shared_ptr<const Block> memory;
  bool suit_winograd = false;

  const float* data() const { return reinterpret_cast<const float*>(memory->data()); }
};

struct ConvChoices {
  bool has_bias = false;
  bool has_residual = false;
  bool winograd = false;                 // may be used
  Precision precision = Precision::F32;  // the lowest that may be used
};

// An algorithm. Convolutions of the same weights share what `pack` made if their `weights_form` is the same.
struct ConvMethod {
  std::string weights_form;
  std::function<PackedFilters(const void* weights)> pack;
  std::function<ConvPlan(const PackedFilters&)> plan;
};
ConvMethod choose_conv_method(Convolution conv, const ConvChoices& choices);
// The matrices that products and Winograd's algorithm all read, so that the choice may change with the image.
ConvMethod matrix_method(const Convolution& conv, bool winograd);

// Only a convolution to which Winograd's algorithm applies can pool.
bool winograd_applies(const Convolution& conv);
bool winograd_pays(const Convolution& conv);

// depthwise(activation(pointwise)), in two dimensions. The pointwise weights are those of matrix_method.
struct ExpandedConvolution {
  int64_t inputs;
  Activation activation;
  Convolution depthwise;
};

struct ExpandedData {
  const float* input;
  const float* pointwise_weights;
  const float* pointwise_bias;  // may be null
  const float* depthwise_weights;
  const float* depthwise_bias;  // likewise
  float* output;
  std::byte* scratch;
};

struct ExpandedPlan {
  size_t scratch_bytes;
  std::function<void(const ExpandedData&)> run;
};
bool expansion_pays(const Convolution& depthwise);
ExpandedPlan plan_expanded_conv(const ExpandedConvolution& conv);

}  // namespace onnxrun::kernels
