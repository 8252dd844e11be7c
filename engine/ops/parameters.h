// The parameters that rewrites match on, or make nodes of. Axes are never negative.
#pragma once

#include <array>
#include <limits>

#include "kernels/simd/activation.h"
#include "ops/window/window.h"

namespace onnxrun {

// An elementwise operator that a kernel can apply to its own results has these as its parameters.
using kernels::Activation;

// Before opset 7, a binary operator may line its second operand up at any axis of the first.
struct AlignedAtAxis {
  int64_t axis = 0;

  bool operator==(const AlignedAtAxis&) const = default;
};

struct TransposeParameters {
  Ints order;

  bool operator==(const TransposeParameters&) const = default;
};

struct ConcatParameters {
  int64_t axis = 0;

  bool operator==(const ConcatParameters&) const = default;
};

struct SliceParameters {
  Ints axes;
  std::optional<Ints> starts;  // unless they are inputs
  std::optional<Ints> ends;

  bool operator==(const SliceParameters&) const = default;
};

struct PadParameters {
  enum class Mode { Constant, Reflect, Edge, Wrap };

  Mode mode = Mode::Constant;
  Ints axes;
  std::optional<Ints> pads;  // unless they are an input
  float value = 0;           // likewise

  bool operator==(const PadParameters&) const = default;
};

struct SoftmaxParameters {
  Range axes;  // which count as one

  bool operator==(const SoftmaxParameters&) const = default;
};

// LayerNormalization and RMSNormalization.
struct NormalizationParameters {
  int64_t axis = 0;  // and all after it
  float epsilon = 0;
  DataType statistics_type = DataType::Float32;

  bool operator==(const NormalizationParameters&) const = default;
};

// BatchNormalization by given statistics.
struct BatchNormParameters {
  float epsilon = 0;
  bool by_channel = true;  // else by channel and position

  bool operator==(const BatchNormParameters&) const = default;
};

struct GemmParameters {
  bool a_transposed = false;
  bool b_transposed = false;
  float alpha = 1;
  float beta = 1;

  bool operator==(const GemmParameters&) const = default;
};

// Linear(x, weights, bias, residual) and ParallelLinear(x, weights, bias, weights, bias...).
struct LinearParameters {
  bool transposed = false;  // the weights are [columns, depth]
  Activation activation;

  bool operator==(const LinearParameters&) const = default;
};

// Conv and ConvTranspose, and their fused forms. The pools and Col2Im have just a Window.
struct ConvParameters {
  Window window;
  int64_t groups = 1;
  Ints output_padding;
  Ints output_shape;
  Activation activation;
  bool max_pool = false;
  Activation expansion;  // of ExpandedConv's pointwise convolution

  bool operator==(const ConvParameters&) const = default;
};

// FusedAttention(Q, K, V, mask), which ops/fused/attention.cpp explains.
struct AttentionParameters {
  float scale = 1;
  bool scales_first = false;      // Q and K are scaled before their product, which then overflows later
  bool zero_masked_rows = false;  // a row whose scores are all minus infinity gives zeros
  bool zero_nan_rows = false;     // so does any row whose softmax is NaN
  float fill = -std::numeric_limits<float>::infinity();
  bool fill_where_true = false;
  std::array<Ints, 3> layouts;  // of Q, K and V, unless empty
  Ints output_layout;

  bool operator==(const AttentionParameters&) const = default;
};

// FusedElementwise.
struct ChainParameters {
  GraphPtr body;
};

}  // namespace onnxrun
