// Channels-last convolution as a matrix product whose rows are pixels, or copies of the windows.
#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/conv/algorithms.h"
#include "kernels/conv/window_runs.h"

namespace onnxrun::kernels {
namespace {

// Rows for which a gathered block still leaves most of the L2 cache to the weights.
constexpr int64_t kGatheredRows = 17 * kTileRows;

// Copies one step of one group's windows into the rows of a matrix.
void gather(const WindowRuns& windows, const float* input, int64_t channel, Range rows, int64_t step,
            int64_t stride, Run* runs, float* block) {
  WindowRuns::Cursor cursor = windows.cursor_at(rows.begin);
  for (int64_t first = rows.begin; first < rows.end; first += kTileRows, block += kTileRows * stride) {
    const int64_t count = std::min(kTileRows, rows.end - first);
    std::fill_n(block, count * stride, 0.0F);
    for (const Run& run : windows.list(input, cursor, count, step, runs)) {
      for (int64_t row = 0; row < count; ++row)
        std::copy_n(run.rows[row] + channel, run.length, block + row * stride + run.first % stride);
    }
  }
}

}  // namespace

bool is_pointwise(const Convolution& conv) {
  return std::ranges::all_of(conv.window.axes, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

int64_t packed_conv_floats(const Convolution& conv) {
  return checked_mul(conv.groups, packed_floats(conv.taps() * conv.inputs, conv.outputs, conv.precision));
}

void pack_conv_weights(const Convolution& conv, const void* weights, float* packed) {
  const int64_t taps = conv.taps();
  const int64_t depth = taps * conv.inputs;
  const int64_t group_floats = packed_conv_floats(conv) / conv.groups;
  const auto filters_of = [&](int64_t group) {
    return MatrixView{static_cast<const UnalignedFloat*>(weights) + group * conv.outputs * depth, depth,
                      conv.outputs, depth, true};
  };
  if (conv.precision == Precision::BF16) {
    std::vector<float> exact(packed_floats(depth, conv.outputs));
    for (int64_t group = 0; group < conv.groups; ++group) {
      pack_columns(filters_of(group), {0, conv.outputs}, exact.data(), taps);
      round_to_bf16({exact.data(), depth, conv.outputs}, packed + group * group_floats);
    }
    return;
  }
  const int64_t width = panel_format().width;
  const int64_t panels = ceil_div(conv.outputs, width);
  parallel_ranges(conv.groups * panels, depth * width, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t group = index / panels;
      const int64_t first = index % panels * width;
      pack_columns(filters_of(group), {first, std::min(first + width, conv.outputs)},
                   packed + group * group_floats, taps);
    }
  });
}

ConvPlan plan_gemm_conv(const Convolution& conv) {
  const Products products{conv.groups, conv.batch * element_count(conv.window.windows_shape()), conv.outputs,
                          conv.taps() * conv.inputs};
  const int64_t group_floats = packed_conv_floats(conv) / conv.groups;
  const bool pointwise = is_pointwise(conv);
  const int64_t stride = pointwise ? conv.groups * conv.inputs : depth_step(products.depth);
  const auto windows = pointwise ? nullptr : std::make_shared<const WindowRuns>(conv, stride);
  const size_t run_bytes = pointwise ? 0 : windows->most_runs() * sizeof(Run);
  const size_t worker_bytes =
      pointwise ? 0 : run_bytes + std::min(products.rows, kGatheredRows) * stride * sizeof(float);

  auto run = [=](const ConvData<float>& data) {
    const GemmOutput whole{data.output,    conv.groups * conv.outputs, 1, data.bias, data.residual,
                           conv.activation};
    for_each_block(products, pointwise ? kMostBlockRows : kGatheredRows, [&](const ProductBlock& block) {
      const float* input = data.input + block.product * conv.inputs;
      const PackedMatrix weights{data.weights + block.product * group_floats, products.depth, conv.outputs,
                                 conv.precision};
      const GemmOutput output =
          offset(whole, block.rows.begin, block.product * conv.outputs + block.columns.begin);
      std::byte* const scratch = data.scratch + block.worker * worker_bytes;
      auto* const gathered = reinterpret_cast<float*>(scratch + run_bytes);
      for_each_depth_step(products.depth, [&](Range depth) {
        if (!pointwise) {
          gather(*windows, data.input, block.product * conv.inputs, block.rows, depth.begin / stride, stride,
                 reinterpret_cast<Run*>(scratch), gathered);
        }
        multiply_block(block.rows.size(),
                       pointwise ? input + block.rows.begin * stride + depth.begin : gathered, stride,
                       slice(weights, block.columns), depth, output);
      });
    });
  };
  return {format("{}gemm{}", pointwise ? "" : "im2col_", conv.precision == Precision::BF16 ? "_bf16" : ""),
          thread_count() * worker_bytes, std::move(run)};
}

}  // namespace onnxrun::kernels
