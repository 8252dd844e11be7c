// Channels-last convolution as a matrix product whose rows are the windows.
#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/conv/algorithms.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels {
namespace {

// Rows for which a gathered block still leaves most of the L2 cache to the weights.
constexpr int64_t kGatheredRows = 17 * kTileRows;
constexpr int64_t kPointwiseRows = 48 * kTileRows;

// A first layer copies runs of about ten floats, for which a call of memcpy costs more than the copy.
void copy_run(const float* source, int64_t count, float* target) {
  constexpr int64_t kPiece = 4;
  if (count < kPiece || count > 8 * kPiece) {
    std::copy_n(source, count, target);
    return;
  }
  for (int64_t i = 0; i < count - kPiece; i += kPiece)
    std::memcpy(target + i, source + i, kPiece * sizeof(float));
  std::memcpy(target + count - kPiece, source + count - kPiece, kPiece * sizeof(float));
}

// Copies windows of one group into rows of [tap][channel].
class WindowGatherer {
 public:
  explicit WindowGatherer(const Convolution& conv)
      : channels_(conv.inputs), pixel_(conv.groups * conv.inputs) {
    const WindowGeometry window = conv.window.with_rank(3);
    z_ = window.axes[0];
    y_ = window.axes[1];
    x_ = window.axes[2];
    run_taps_ = conv.groups == 1 && x_.dilation == 1 ? x_.kernel : 1;
  }

  void gather(const float* input, Range windows, Range depth, float* block, int64_t stride) const {
    while (windows.size() > 0) {
      const int64_t first = windows.begin % x_.windows;
      const int64_t count = std::min(windows.size(), x_.windows - first);
      gather_line(input, windows.begin / x_.windows, {first, first + count}, depth, block, stride);
      windows.begin += count;
      block += count * stride;
    }
  }

 private:
  void gather_line(const float* input, int64_t line, Range windows, Range depth, float* block,
                   int64_t stride) const {
    const int64_t frame = line / y_.windows / z_.windows;
    const int64_t run = run_taps_ * channels_;
    for (int64_t done = depth.begin; done < depth.end;) {
      const int64_t tap = done / run * run_taps_;
      const int64_t z = z_.start(line / y_.windows % z_.windows) + tap / x_.kernel / y_.kernel * z_.dilation;
      const int64_t y = y_.start(line % y_.windows) + tap / x_.kernel % y_.kernel * y_.dilation;
      const bool inside = z >= 0 && z < z_.image && y >= 0 && y < y_.image;
      const float* source =
          inside ? input + ((frame * z_.image + z) * y_.image + y) * x_.image * pixel_ : nullptr;
      const Range part{done % run, std::min(run, done % run + depth.end - done)};
      gather_runs(source, windows, tap % x_.kernel, part, block + (done - depth.begin), stride);
      done += part.size();
    }
  }

  // Copies `part` of the run that starts at `tap`, for each window. `source` is null for a line of padding.
  void gather_runs(const float* source, Range windows, int64_t tap, Range part, float* target,
                   int64_t stride) const {
    for (int64_t window = windows.begin; window < windows.end; ++window, target += stride) {
      const int64_t x = x_.start(window) + tap * x_.dilation;
      if (source != nullptr && x >= 0 && x + run_taps_ <= x_.image) {
        copy_run(source + x * pixel_ + part.begin, part.size(), target);
        continue;
      }
      std::fill_n(target, part.size(), 0.0F);
      const int64_t begin = std::max(part.begin, std::clamp<int64_t>(-x, 0, run_taps_) * channels_);
      const int64_t end = std::min(part.end, std::clamp<int64_t>(x_.image - x, 0, run_taps_) * channels_);
      if (source != nullptr && begin < end) {
        std::copy_n(source + (x * pixel_ + begin), end - begin, target + (begin - part.begin));
      }
    }
  }

  int64_t channels_;
  int64_t pixel_;
  WindowAxis z_, y_, x_;
  int64_t run_taps_;  // how many taps lie next to each other in memory
};

bool is_pointwise(const Convolution& conv) {
  return std::ranges::all_of(conv.window.axes, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

}  // namespace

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
  const int64_t block_floats = pointwise ? 0 : std::min(products.rows, kGatheredRows) * stride;

  auto run = [=, gatherer = WindowGatherer(conv)](const ConvData<float>& data) {
    const GemmOutput whole{data.output,    conv.groups * conv.outputs, 1, data.bias, data.residual,
                           conv.activation};
    for_each_block(products, pointwise ? kPointwiseRows : kGatheredRows, [&](const ProductBlock& block) {
      const float* input = data.input + block.product * conv.inputs;
      const PackedMatrix weights{data.weights + block.product * group_floats, products.depth, conv.outputs,
                                 conv.precision};
      const GemmOutput output =
          offset(whole, block.rows.begin, block.product * conv.outputs + block.columns.begin);
      float* gathered = reinterpret_cast<float*>(data.scratch) + block.worker * block_floats;
      for_each_depth_step(products.depth, [&](Range depth) {
        if (!pointwise) gatherer.gather(input, block.rows, depth, gathered, stride);
        multiply_block(block.rows.size(),
                       pointwise ? input + block.rows.begin * stride + depth.begin : gathered, stride,
                       slice(weights, block.columns), depth, output);
      });
    });
  };
  return {format("{}gemm{}", pointwise ? "" : "im2col_", conv.precision == Precision::BF16 ? "_bf16" : ""),
          thread_count() * block_floats * sizeof(float), std::move(run)};
}

}  // namespace onnxrun::kernels
