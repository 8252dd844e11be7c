// Channels-last convolution as a matrix product that reads its rows, the windows, where they lie.
#include <algorithm>
#include <memory>

#include "kernels/conv/algorithms.h"
#include "kernels/conv/window_runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/direct.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using tile::kLanes;
using tile::kPanelWidth;
using tile::Vector;

// A row of the weights that come next is fetched for this many terms, so as many tiles fetch them all.
constexpr int64_t kUnrolled = 4;

struct WindowTile : tile::Results {
  std::span<const Run> runs;
  int64_t channel;     // the group's first
  const float* panel;  // from its first term
  const float* ahead;  // weights to fetch, or null
  int64_t tiles;       // in a series, each of which reads `tile_step` floats further on
  int64_t tile_step;
};

template <int kRows, int kVectors>
HWY_INLINE void multiply_runs(const WindowTile& tile) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const tile::Tag d;
  Vector sums[kRows][kVectors];
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR { sums[r][v] = hn::Zero(d); });
  const int64_t ahead_step = tile.ahead != nullptr ? kWidth : 0;
  const float* ahead = tile.ahead != nullptr ? tile.ahead : tile.panel;
  for (const Run& run : tile.runs) {
    const float* rows[kRows];
    for_each_sum<kRows, 1>([&](int r, int) HWY_ATTR { rows[r] = run.rows[r]; });
    const float* b = tile.panel + run.first * kWidth;
    const auto add_term = [&](int64_t k, const float* factors) HWY_ATTR {
      tile::add_term<tile::Float32>([&](int r) { return rows[r][k]; }, factors, sums);
    };
    int64_t k = tile.channel;
    const int64_t end = k + run.length;
    for (; k + kUnrolled <= end; k += kUnrolled, b += kUnrolled * kWidth, ahead += ahead_step) {
      for (int64_t i = 0; i < kWidth; i += kLineFloats) __builtin_prefetch(ahead + i, 0, 2);
      if constexpr (kMultipliesByLane) {
        tile::add_four_terms_by_lane([&](int r) { return rows[r] + k; }, b, sums);
      } else {
        for_each_sum<kUnrolled, 1>([&](int i, int) HWY_ATTR { add_term(k + i, b + i * kWidth); });
      }
    }
    for (; k < end; ++k, b += kWidth) add_term(k, b);
  }
  tile::store_sums(tile, 0, sums);
}

template <int kRows, int kVectors>
HWY_FLATTEN void multiply_series(WindowTile& first) {
  WindowTile tile = first;
  for (; tile.tiles > 0; --tile.tiles, tile.channel += tile.tile_step) {
    multiply_runs<kRows, kVectors>(tile);
    tile.c += kRows * tile.c_stride;
    if (tile.addend != nullptr) tile.addend += kRows * tile.c_stride;
  }
}

// Whole tiles and half ones are compiled. The others compute rows that they do not store.
void multiply_tile(WindowTile& tile, int64_t rows, int64_t columns) {
  constexpr int64_t kHalf = kTileRows / 2;
  static constexpr auto kKernels = []<size_t... kIndices>(std::index_sequence<kIndices...>) {
    return std::array{multiply_series<(kIndices % 2 + 1) * kHalf, kIndices / 2 + 1>...};
  }(std::make_index_sequence<2 * tile::kTileVectors>());
  const auto kernel = kKernels[(columns - 1) / kLanes * 2 + (rows > kHalf ? 1 : 0)];
  rows % kHalf == 0 ? tile::multiply_columns(kernel, tile, rows, columns)
                    : tile::multiply_ragged_tile(kernel, tile, rows, columns);
}

// `panels` count through all groups. Their weights for one step stay in the L2 cache while the windows go by.
void convolve_panels(const Convolution& conv, const WindowRuns& windows, const ConvData<float>& data,
                     Range rows, Range panels, Run* runs) {
  const int64_t depth = conv.taps() * conv.inputs;
  const int64_t step_terms = depth_step(depth);
  const int64_t pixel = conv.groups * conv.outputs;
  const int64_t group_panels = ceil_div(conv.outputs, kPanelWidth);
  const int64_t group_floats = packed_floats(depth, conv.outputs);
  const int64_t first_group = panels.begin / group_panels;
  const int64_t first_column = panels.begin % group_panels * kPanelWidth;
  const SplitActivation activation(conv.activation);
  const WindowRuns::Cursor start = windows.cursor_at(rows.begin);

  // Few terms take less time than finding them does, and their weights need no fetching.
  constexpr int64_t kFewTerms = 256;
  const bool takes_series = depth <= kFewTerms && (kMasksCheaply || conv.outputs % kLanes == 0);
  const int64_t most_tiles = panels.size() == 1 ? rows.size() : 8;  // whose results stay in the L1 cache

  int64_t end_output = 0;
  for (int64_t step = 0; step < windows.steps(); ++step) {
    const bool is_last = step + 1 == windows.steps();
    const float* const addend = step == 0 ? data.residual : data.output;
    const float* const bias = step == 0 ? data.bias : nullptr;
    WindowTile tile{{.c_stride = pixel, .scale = 1}};
    tile.set_clip(is_last ? activation : SplitActivation());
    tile.tile_step = windows.tile_step();
    WindowRuns::Cursor cursor = start;
    for (int64_t row = rows.begin, index = 0; row < rows.end; row += tile.tiles * kTileRows, ++index) {
      const int64_t count = std::min(kTileRows, rows.end - row);
      tile.tiles = std::max<int64_t>(
          takes_series ? windows.inner_tiles(cursor, std::min((rows.end - row) / kTileRows, most_tiles)) : 0,
          1);
      tile.runs = windows.list(data.input, cursor, count, step, runs);
      if (tile.tiles > 1) windows.skip(cursor, tile.tiles - 1);
      if (tile.runs.empty() && step > 0 && !(is_last && tile.clips)) continue;
      for (int64_t panel = 0, group = first_group, column = first_column; panel < panels.size(); ++panel) {
        const int64_t columns = std::min(kPanelWidth, conv.outputs - column);
        const int64_t width = (columns + kLanes - 1) / kLanes * kLanes;
        const int64_t output = group * conv.outputs + column;
        tile.channel = group * conv.inputs;
        tile.panel = data.weights + group * group_floats + column * depth;
        const int64_t to_next = is_last ? panels.size() * width * depth : (step + 1) * step_terms * width;
        tile.ahead =
            index < kUnrolled ? tile.panel + to_next + index * (step_terms / kUnrolled) * width : nullptr;
        tile.c = data.output + row * pixel + output;
        tile.addend = addend != nullptr ? addend + row * pixel + output : nullptr;
        tile.bias = bias != nullptr ? bias + output : nullptr;
        multiply_tile(tile, count, columns);
        end_output = output + columns;
        column += kPanelWidth;
        if (column >= conv.outputs) column = 0, ++group;
      }
    }
  }
  if (!activation.has_rest()) return;
  const int64_t first_output = first_group * conv.outputs + first_column;
  kernels::activate_rows(activation.rest, data.output + rows.begin * pixel + first_output, rows.size(), pixel,
                         end_output - first_output);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(convolve_panels);

ConvPlan plan_direct_conv(const Convolution& conv) {
  const int64_t depth = conv.taps() * conv.inputs;
  const int64_t width = panel_format().width;
  const Products products{1, conv.batch * element_count(conv.window.windows_shape()),
                          conv.groups * round_up(conv.outputs, width), depth};
  const int64_t block_panels = block_columns(std::min(depth, depth_step(depth)), width) / width;
  const auto windows = std::make_shared<const WindowRuns>(conv, depth_step(depth));

  auto run = [=](const ConvData<float>& data) {
    for_each_block(products, kMostBlockRows, [&](const ProductBlock& block) {
      Run* const runs = reinterpret_cast<Run*>(data.scratch) + block.worker * windows->most_runs();
      const int64_t end = block.columns.end / width;
      for (int64_t panel = block.columns.begin / width; panel < end; panel += block_panels) {
        const Range panels{panel, std::min(panel + block_panels, end)};
        HWY_DYNAMIC_DISPATCH(convolve_panels)(conv, *windows, data, block.rows, panels, runs);
      }
    });
  };
  return {"direct", thread_count() * windows->most_runs() * sizeof(Run), std::move(run)};
}

}  // namespace onnxrun::kernels
#endif
