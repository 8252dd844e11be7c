// A pointwise convolution and the depthwise one after it, as in a mobile block. The wide image between them
// is never whole: each thread keeps the last few of its rows, which stay in the cache.
#include <algorithm>

#include "core/system/machine.h"
#include "kernels/conv/algorithms.h"
#include "kernels/conv/depthwise.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels {
namespace {

int64_t row_floats(const Convolution& depthwise) { return depthwise.window.axes[1].image * depthwise.groups; }

// The lines of windows whose rows fill a quarter of the L2 cache.
int64_t lines_at_once(const Convolution& depthwise) {
  const WindowAxis& y = depthwise.window.axes[0];
  const auto rows = static_cast<int64_t>(l2_cache_size() / 4 / sizeof(float)) / row_floats(depthwise);
  return std::max<int64_t>((rows - y.extent()) / y.stride + 1, 1);
}

// The rows that a worker has made, at the start of its scratch.
struct alignas(kAlignment) Progress {
  int64_t frame = -1;
  Range rows;
};

class Schedule {
 public:
  explicit Schedule(const ExpandedConvolution& conv)
      : conv_(conv),
        y_(conv.depthwise.window.axes[0]),
        width_(conv.depthwise.window.axes[1].image),
        row_floats_(row_floats(conv.depthwise)),
        lines_(lines_at_once(conv.depthwise)),
        kept_rows_(std::clamp<int64_t>(y_.image, 1, (lines_ - 1) * y_.stride + y_.extent())),
        ring_bytes_(round_up(checked_mul(kept_rows_, row_floats_) * sizeof(float), kAlignment)),
        worker_bytes_(sizeof(Progress) + ring_bytes_ + depthwise_scratch_bytes(conv.depthwise)) {}

  size_t scratch_bytes() const { return thread_count() * worker_bytes_; }

  void operator()(const ExpandedData& data) const {
    for (int worker = 0; worker < thread_count(); ++worker)
      new (data.scratch + worker * worker_bytes_) Progress;
    // A range that does not follow the worker's last makes some rows again.
    const int64_t least = ceil_div(2 * y_.extent(), y_.stride);
    parallel_tapering(conv_.depthwise.batch * y_.windows, least, [&](Range lines, int worker) {
      while (lines.size() > 0) {
        const int64_t first = lines.begin % y_.windows;
        const int64_t count = std::min({lines.size(), lines_, y_.windows - first});
        convolve(data, lines.begin / y_.windows, {first, first + count},
                 data.scratch + worker * worker_bytes_);
        lines.begin += count;
      }
    });
  }

 private:
  void convolve(const ExpandedData& data, int64_t frame, Range lines, std::byte* scratch) const {
    Progress& made = *reinterpret_cast<Progress*>(scratch);
    auto* const ring = reinterpret_cast<float*>(&made + 1);
    const Range rows{std::clamp<int64_t>(y_.start(lines.begin), 0, y_.image),
                     std::clamp<int64_t>(y_.start(lines.end - 1) + y_.extent(), 0, y_.image)};
    const bool goes_on = made.frame == frame && made.rows.begin <= rows.begin && made.rows.end <= rows.end;
    for (int64_t row = goes_on ? std::max(made.rows.end, rows.begin) : rows.begin; row < rows.end;) {
      const int64_t count = std::min(rows.end - row, kept_rows_ - row % kept_rows_);
      gemm(count * width_, data.input + (frame * y_.image + row) * width_ * conv_.inputs, conv_.inputs,
           {data.pointwise_weights, conv_.inputs, conv_.depthwise.groups},
           {.data = ring + row % kept_rows_ * row_floats_,
            .stride = conv_.depthwise.groups,
            .bias = data.pointwise_bias,
            .activation = conv_.activation});
      row += count;
    }
    made = {frame, rows};

    const int64_t windows = conv_.depthwise.window.axes[1].windows;
    convolve_depthwise(conv_.depthwise,
                       {.input = ring,
                        .weights = data.depthwise_weights,
                        .bias = data.depthwise_bias,
                        .output = data.output + frame * y_.windows * windows * conv_.depthwise.groups,
                        .scratch = scratch + sizeof(Progress) + ring_bytes_},
                       {lines, {0, windows}, kept_rows_});
  }

  ExpandedConvolution conv_;
  WindowAxis y_;
  int64_t width_;
  int64_t row_floats_;
  int64_t lines_;
  int64_t kept_rows_;
  size_t ring_bytes_;
  size_t worker_bytes_;
};

}  // namespace

bool expansion_pays(const Convolution& depthwise) {
  constexpr int64_t kLeastWindowsOfRows = 6;  // for each thread, which makes those at its ends twice
  if (depthwise.window.rank() != 2 || depthwise.inputs != 1 || depthwise.outputs != 1) return false;
  const WindowAxis& y = depthwise.window.axes[0];
  const int64_t rows = depthwise.batch * y.image / thread_count();
  const auto cached_floats = static_cast<int64_t>(l2_cache_size() / sizeof(float));
  return rows >= kLeastWindowsOfRows * y.extent() && rows * row_floats(depthwise) > cached_floats * 3 / 4 &&
         y.extent() * row_floats(depthwise) < cached_floats * 3 / 4;
}

ExpandedPlan plan_expanded_conv(const ExpandedConvolution& conv) {
  const Schedule schedule(conv);
  return {schedule.scratch_bytes(), schedule};
}

}  // namespace onnxrun::kernels
