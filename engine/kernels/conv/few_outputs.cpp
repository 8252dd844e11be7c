// A convolution with too few outputs to fill a vector: the lanes are input channels, added up at the end.
#include <algorithm>
#include <memory>

#include "kernels/conv/algorithms.h"
#include "kernels/conv/window_runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/few_outputs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

// Gives `totals` a row for each window of the tile.
template <int kOutputs>
HWY_FLATTEN void sum_tile(std::span<const Run> runs, const float* weights, int64_t depth, float* totals) {
  constexpr int kRows = kOutputs <= 2 ? kTileRows : kTileRows / 2;
  for (int64_t first = 0; first < kTileRows; first += kRows, totals += kRows * kOutputs) {
    FloatVector sums[kRows][kOutputs];
    for_each_sum<kRows, kOutputs>([&](int r, int n) HWY_ATTR { sums[r][n] = hn::Zero(FloatTag()); });
    for (const Run& run : runs) {
      const float* rows[kRows];
      for_each_sum<kRows, 1>([&](int r, int) HWY_ATTR { rows[r] = run.rows[first + r]; });
      const float* const filters = weights + run.first;
      for_each_vector(run.length, [&](int64_t k, auto part) HWY_ATTR {
        for_each_sum<kRows, kOutputs>([&](int r, int n) HWY_ATTR {
          sums[r][n] = hn::MulAdd(part.load(rows[r] + k), part.load(filters + n * depth + k), sums[r][n]);
        });
      });
    }
    for_each_sum<kRows, kOutputs>(
        [&](int r, int n) HWY_ATTR { totals[r * kOutputs + n] = hn::ReduceSum(FloatTag(), sums[r][n]); });
  }
}

void convolve_few_outputs(const Convolution& conv, const WindowRuns& windows, const ConvData<float>& data,
                          Range rows, Run* runs) {
  constexpr std::array kKernels{sum_tile<1>, sum_tile<2>, sum_tile<3>, sum_tile<kFewOutputs>};
  const int64_t outputs = conv.outputs;
  const int64_t depth = conv.taps() * conv.inputs;
  WindowRuns::Cursor cursor = windows.cursor_at(rows.begin);
  for (int64_t row = rows.begin; row < rows.end; row += kTileRows) {
    const int64_t count = std::min(kTileRows, rows.end - row);
    float totals[kTileRows * kFewOutputs];
    kKernels[outputs - 1](windows.list(data.input, cursor, count, 0, runs), data.weights, depth, totals);
    for (int64_t i = 0; i < count * outputs; i += outputs) {
      for (int64_t n = 0, at = row * outputs + i; n < outputs; ++n, ++at) {
        data.output[at] = totals[i + n] + (data.bias != nullptr ? data.bias[n] : 0) +
                          (data.residual != nullptr ? data.residual[at] : 0);
      }
    }
  }
  activate_rows(conv.activation, data.output + rows.begin * outputs, 1, 0, rows.size() * outputs);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(convolve_few_outputs);

bool has_few_outputs(const Convolution& conv) {
  constexpr int64_t kLeastInputs = 8;
  constexpr int64_t kLeastDepth = 16;  // for each output, whose lanes must be added up
  return conv.groups == 1 && conv.outputs > 0 && conv.outputs <= kFewOutputs && conv.inputs >= kLeastInputs &&
         conv.taps() * conv.inputs >= kLeastDepth * conv.outputs;
}

void pack_few_outputs_weights(const Convolution& conv, const void* weights, float* packed) {
  const auto* source = static_cast<const UnalignedFloat*>(weights);
  const int64_t taps = conv.taps();
  for (int64_t output = 0; output < conv.outputs; ++output, source += conv.inputs * taps) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t input = 0; input < conv.inputs; ++input) *packed++ = source[input * taps + tap];
    }
  }
}

ConvPlan plan_few_outputs_conv(const Convolution& conv) {
  const int64_t depth = conv.taps() * conv.inputs;
  const Products products{1, conv.batch * element_count(conv.window.windows_shape()), 1,
                          depth * conv.outputs};
  const auto windows = std::make_shared<const WindowRuns>(conv, depth);
  auto run = [=](const ConvData<float>& data) {
    for_each_block(products, kMostBlockRows, [&](const ProductBlock& block) {
      Run* const runs = reinterpret_cast<Run*>(data.scratch) + block.worker * windows->most_runs();
      HWY_DYNAMIC_DISPATCH(convolve_few_outputs)(conv, *windows, data, block.rows, runs);
    });
  };
  return {"few_outputs", thread_count() * windows->most_runs() * sizeof(Run), std::move(run)};
}

}  // namespace onnxrun::kernels
#endif
