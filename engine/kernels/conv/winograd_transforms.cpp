#include "kernels/conv/winograd_transforms.h"

#include <algorithm>

#include "kernels/conv/winograd_guard.h"
#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/winograd_transforms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using winograd::Corner;
using winograd::Grid;
using winograd::Image;
using winograd::kOutputSide;
using winograd::kSide;
using winograd::Planes;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());

// The 36 planes are more streams than the hardware follows.
constexpr int64_t kFetchAhead = 2 * kLineFloats;

// a + factor * b
HWY_INLINE Vector plus(Vector a, float factor, Vector b) { return hn::MulAdd(hn::Set(Tag(), factor), b, a); }

// The transforms in one dimension. Each reads `get(i)` and calls `put(i, vector)`.

template <class Get, class Put>
HWY_INLINE void transform_data(const Get& get, const Put& put) {
  const Vector d1 = get(1), d2 = get(2), d3 = get(3);
  const Vector odd = hn::Sub(d3, d1);
  const Vector even = hn::Sub(get(4), d2);
  put(0, plus(hn::Add(hn::Sub(get(0), d2), even), 1.5F, odd));
  put(1, plus(hn::Add(even, odd), 1.5F, hn::Add(d3, d2)));
  put(2, plus(hn::Sub(even, odd), 1.5F, hn::Sub(d3, d2)));
  put(3, plus(even, 2, odd));
  put(4, plus(even, -0.5F, odd));
  put(5, plus(hn::Sub(hn::Sub(get(5), d3), odd), 1.5F, even));
}

template <class Get, class Put>
HWY_INLINE void transform_filter(const Get& get, const Put& put) {
  const Vector g0 = get(0), g1 = get(1), g2 = get(2);
  const Vector ends = hn::Add(g0, g2);
  put(0, g0);
  put(1, hn::Add(ends, g1));
  put(2, hn::Sub(ends, g1));
  put(3, plus(plus(g0, 0.5F, g1), 0.25F, g2));
  put(4, plus(plus(g0, -2, g1), 4, g2));
  put(5, g2);
}

// That is the filter's polynomial at each of these points, and then at infinity.
constexpr float kPoints[kSide - 1] = {0, 1, -1, 0.5F, -2};

template <class Get, class Put>
HWY_INLINE void transform_products(const Get& get, const Put& put) {
  const Vector m1 = get(1), m2 = get(2), m3 = get(3), m4 = get(4);
  const Vector sum = hn::Add(m1, m2);
  const Vector difference = hn::Sub(m1, m2);
  put(0, hn::Add(hn::Add(get(0), sum), hn::Add(m3, m4)));
  put(1, plus(plus(difference, 0.5F, m3), -2, m4));
  put(2, plus(plus(sum, 0.25F, m3), 4, m4));
  put(3, plus(plus(hn::Add(difference, get(5)), 0.125F, m3), -8, m4));
}

// `load(row, column, channel)` reads the tile. A last partial vector overlaps the one before it. Gives the
// tile's energy.
template <class Load>
HWY_INLINE float transform_input_tile(const Load& load, int64_t channels, float* target,
                                      int64_t position_stride) {
  Vector total = hn::Zero(Tag());
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    Vector half[kSide][kSide];
    for (int64_t row = 0; row < kSide; ++row) {
      Vector squares = hn::Zero(Tag());
      transform_data(
          [&](int column) HWY_ATTR {
            const Vector value = load(row, column, channel);
            squares = hn::MulAdd(value, value, squares);
            return value;
          },
          [&](int column, Vector value) HWY_ATTR { half[row][column] = value; });
      total = hn::Add(total, squares);
    }
    for (int64_t column = 0; column < kSide; ++column) {
      float* first = target + column * position_stride + channel;
      transform_data([&](int row) HWY_ATTR { return half[row][column]; },
                     [&](int row, Vector value)
                         HWY_ATTR { hn::StoreU(value, Tag(), first + row * kSide * position_stride); });
    }
  }
  return hn::ReduceSum(Tag(), total);
}

// Every window holds one of the four pixels in the middle of its tile, so none is fainter than they all are.
template <class Load>
HWY_INLINE float least_window_energy(const Load& load, int64_t channels) {
  float least = std::numeric_limits<float>::infinity();
  for (int64_t pixel = 0; pixel < 4; ++pixel) {
    Vector squares = hn::Zero(Tag());
    for (int64_t channel = 0; channel + kLanes <= channels; channel += kLanes) {
      const Vector value = load(2 + pixel / 2, 2 + pixel % 2, channel);
      squares = hn::MulAdd(value, value, squares);
    }
    least = std::min(least, hn::ReduceSum(Tag(), squares));
  }
  return least;
}

// `count` floats for each tap. The nine taps often share a cache set, so each line is read in one go.
template <int kVectors>
HWY_FLATTEN void transform_panel(const float* taps, int64_t count, int64_t row, float* target,
                                 int64_t matrix_stride) {
  const Tag d;
  const auto transform = [&](const auto& mix_column) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kVectors * kLanes) {
      Vector mixed[3][kVectors];
#pragma GCC unroll 12
      for (int k = 0; k < 3 * kVectors; ++k) {
        mixed[k / kVectors][k % kVectors] =
            mix_column(taps + k / kVectors * count + i + k % kVectors * kLanes);
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        transform_filter([&](int column) HWY_ATTR { return mixed[column][v]; },
                         [&](int column, Vector value) HWY_ATTR {
                           hn::StoreU(value, d, target + column * matrix_stride + i + v * kLanes);
                         });
      }
    }
  };
  if (row == 0 || row == kSide - 1) {
    const int64_t only_row = row == 0 ? 0 : 6 * count;
    transform([&](const float* top) HWY_ATTR { return hn::LoadU(d, top + only_row); });
  } else {
    const float point = kPoints[row];
    transform([&](const float* top) HWY_ATTR {
      return plus(hn::LoadU(d, top), point,
                  plus(hn::LoadU(d, top + 3 * count), point, hn::LoadU(d, top + 6 * count)));
    });
  }
}

// Where the results of one tile go. With a pool it has half the rows and columns.
struct OutputTile {
  float* data;
  const float* addend;
  const float* bias;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t rows;
  int64_t columns;
  float low;
  float high;
};

// kWhole says that the tile lies within the image and that `count` is a whole vector.
template <bool kPool, bool kWhole>
HWY_INLINE void transform_output_vector(const float* products, int64_t position_stride,
                                        const OutputTile& tile, int64_t channel, int64_t count) {
  const Tag d;
  const auto load = [&](const float* at)
                        HWY_ATTR { return kWhole ? hn::LoadU(d, at) : hn::LoadN(d, at, count); };
  const Vector bias = tile.bias != nullptr ? load(tile.bias + channel) : hn::Zero(d);
  const auto store = [&](int64_t row, int64_t column, Vector value) HWY_ATTR {
    if (!kWhole && column >= tile.columns) return;
    const int64_t at = row * tile.row_stride + column * tile.pixel_stride + channel;
    value = hn::Add(value, bias);
    if (!kPool && tile.addend != nullptr) value = hn::Add(value, load(tile.addend + at));
    store_first(clip(d, value, tile.low, tile.high), tile.data + at, kWhole ? kLanes : count);
  };

  Vector half[kOutputSide][kSide];
  for (int64_t column = 0; column < kSide; ++column) {
    const float* first = products + column * position_stride + channel;
    transform_products(
        [&](int row) HWY_ATTR {
          __builtin_prefetch(first + row * kSide * position_stride + kFetchAhead);
          return hn::LoadU(d, first + row * kSide * position_stride);
        },
        [&](int row, Vector value) HWY_ATTR { half[row][column] = value; });
  }
  for (int64_t row = 0; row < tile.rows; ++row) {
    if constexpr (kPool) {
      Vector largest[kOutputSide];
      transform_products([&](int column) HWY_ATTR { return half[2 * row][column]; },
                         [&](int column, Vector value) HWY_ATTR { largest[column] = value; });
      transform_products([&](int column) HWY_ATTR { return half[2 * row + 1][column]; },
                         [&](int column, Vector value)
                             HWY_ATTR { largest[column] = hn::Max(largest[column], value); });
      store(row, 0, hn::Max(largest[0], largest[1]));
      store(row, 1, hn::Max(largest[2], largest[3]));
    } else {
      transform_products([&](int column) HWY_ATTR { return half[row][column]; },
                         [&](int column, Vector value) HWY_ATTR { store(row, column, value); });
    }
  }
}

template <bool kPool>
HWY_FLATTEN void transform_output_tile(const float* products, int64_t position_stride, const OutputTile tile,
                                       int64_t channels) {
  int64_t channel = 0;
  if (tile.columns == (kPool ? kOutputSide / 2 : kOutputSide)) {
    for (; channel + kLanes <= channels; channel += kLanes) {
      transform_output_vector<kPool, true>(products, position_stride, tile, channel, kLanes);
    }
  }
  for (; channel < channels; channel += kLanes) {
    transform_output_vector<kPool, false>(products, position_stride, tile, channel, channels - channel);
  }
}

}  // namespace

float energy(const float* values, int64_t count) {
  FloatVector squares = hn::Zero(FloatTag());
  for_each_vector(count, [&](int64_t i, auto part) HWY_ATTR {
    squares = hn::MulAdd(part.load(values + i), part.load(values + i), squares);
  });
  return hn::ReduceSum(FloatTag(), squares);
}

HWY_FLATTEN void transform_input(const Grid& grid, Range tiles, const Image& image, const Planes& planes,
                                 bool* served) {
  const int64_t row_step = grid.y.dilation * grid.x.image * image.pixel_stride;
  const int64_t column_step = grid.x.dilation * image.pixel_stride;
  const int64_t to_next_tile = (grid.x.dilation == 1 ? kOutputSide : 1) * image.pixel_stride;
  Corner corner(grid, tiles.begin);
  for (int64_t tile = 0; tile < tiles.size(); ++tile, corner.advance(grid)) {
    const int64_t top = grid.y.start(corner.y);
    const int64_t left = grid.x.start(corner.x);
    const int64_t origin = (top * grid.x.image + left) * image.pixel_stride;
    const bool is_inner = top >= 0 && top + (kSide - 1) * grid.y.dilation < grid.y.image && left >= 0 &&
                          left + (kSide - 1) * grid.x.dilation < grid.x.image;
    const Range rows = is_inner ? Range{0, kSide} : grid.y.steps_on_image(top, grid.y.dilation, kSide);
    const Range columns = is_inner ? Range{0, kSide} : grid.x.steps_on_image(left, grid.x.dilation, kSide);
    float total = 0;
    float least = 0;
    for (int64_t tap = 0; tap < grid.z.kernel; ++tap) {
      const float* const slice = slice_of(grid, corner, image, tap);
      const auto load = [=](int64_t row, int64_t column, int64_t channel) HWY_ATTR {
        const float* at = slice + (origin + row * row_step + channel + column * column_step);
        const bool is_new_in_next_tile = column >= kSide - kOutputSide;
        if (is_new_in_next_tile) __builtin_prefetch(at + to_next_tile, 0, 2);
        return hn::LoadU(Tag(), at);
      };
      const auto load_or_pad = [=](int64_t row, int64_t column, int64_t channel) HWY_ATTR {
        const bool inside = slice != nullptr && row >= rows.begin && row < rows.end &&
                            column >= columns.begin && column < columns.end;
        return inside ? load(row, column, channel) : hn::Zero(Tag());
      };
      const auto transform = [&](const auto& read) HWY_ATTR {
        total += transform_input_tile(read, image.channels, planes.at(0, tile) + tap * image.channels,
                                      planes.position_stride);
        least += least_window_energy(read, image.channels);
      };
      is_inner&& slice != nullptr ? transform(load) : transform(load_or_pad);
    }
    served[tile] = total == 0 || total / winograd::kMostEnergyRatio < least ||
                   serves_each_window(grid, corner, image, total);
  }
}

void transform_weights(const PackedMatrix& filters, int64_t slices, int64_t row, float* matrices,
                       int64_t matrix_stride) {
  constexpr int kLineVectors = kLineFloats / kLanes;
  const int64_t terms = filters.depth / 9;
  const int64_t panel_width = panel_format().width;
  for (int64_t first = 0; first < filters.columns; first += panel_width) {
    const int64_t count = terms / slices * std::min(panel_width, round_up(filters.columns - first, kLanes));
    const auto transform =
        count % (kLineVectors * kLanes) == 0 ? transform_panel<kLineVectors> : transform_panel<1>;
    for (int64_t slice = 0; slice < slices; ++slice) {
      transform(filters.data + first * filters.depth + slice * 9 * count, count, row,
                matrices + first * terms + slice * count, matrix_stride);
    }
  }
}

void transform_output(const Grid& grid, Range tiles, const Planes& planes, const bool* served,
                      int64_t channels, const GemmOutput& output) {
  const SplitActivation activation(output.activation);
  Corner corner(grid, tiles.begin);
  for (int64_t index = 0; index < tiles.size(); ++index, corner.advance(grid)) {
    if (!served[index]) continue;
    const winograd::OutputPatch patch = output_patch(grid, corner, kOutputSide);
    const GemmOutput first = offset(output, patch.first, 0);
    const OutputTile tile{.data = first.data,
                          .addend = first.addend,
                          .bias = first.bias,
                          .row_stride = patch.row_stride * output.stride,
                          .pixel_stride = patch.column_stride * output.stride,
                          .rows = patch.rows,
                          .columns = patch.columns,
                          .low = activation.low,
                          .high = activation.high};
    (grid.max_pool ? transform_output_tile<true> : transform_output_tile<false>)(planes.at(0, index),
                                                                                 planes.position_stride, tile,
                                                                                 channels);
    for (int64_t row = 0; row < tile.rows && activation.has_rest(); ++row) {
      activate_rows(activation.rest, tile.data + row * tile.row_stride, tile.columns, tile.pixel_stride,
                    channels);
    }
  }
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(energy);
HWY_EXPORT(transform_input);
HWY_EXPORT(transform_weights);
HWY_EXPORT(transform_output);

float winograd::energy(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(energy)(values, count);
}

void winograd::transform_input(const Grid& grid, Range tiles, const Image& image, const Planes& planes,
                               bool* served) {
  HWY_DYNAMIC_DISPATCH(transform_input)(grid, tiles, image, planes, served);
}

void winograd::transform_weights(const PackedMatrix& filters, int64_t slices, int64_t row, float* matrices,
                                 int64_t matrix_stride) {
  HWY_DYNAMIC_DISPATCH(transform_weights)(filters, slices, row, matrices, matrix_stride);
}

void winograd::transform_output(const Grid& grid, Range tiles, const Planes& planes, const bool* served,
                                int64_t channels, const GemmOutput& output) {
  HWY_DYNAMIC_DISPATCH(transform_output)(grid, tiles, planes, served, channels, output);
}

}  // namespace onnxrun::kernels
#endif
