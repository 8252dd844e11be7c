// What Winograd's algorithm cannot serve, and the direct sums that stand in for it.
//
// Its rounding error follows the largest value in a tile, not in a window, and it rounds even where every
// term of the direct sum is a whole number.
#include "kernels/conv/winograd_guard.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "kernels/conv/algorithms.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels {
namespace {

using winograd::kOutputSide;
using winograd::kPositions;
using winograd::kSide;

// The windows of a tile are rows of one matrix, with two that mean nothing at the end of each line.
constexpr int64_t kWindowRows = (kOutputSide - 1) * kSide + kOutputSide;

// Whether each weight is a whole number of units, and at most `most` of them.
bool are_multiples(const UnalignedFloat* weights, int64_t count, float unit, float most) {
  for (int64_t i = 0; i < count; ++i) {
    const float units = std::abs(weights[i]) / unit;
    if (units > most || std::abs(units - std::round(units)) > 1e-6F * units) return false;
  }
  return true;
}

// A filter that was written down rather than learned counts or averages, and a model may test its sum for
// equality. Its weights are whole numbers or simple binary fractions, or small multiples of one step. A
// learned filter fails both tests within a few weights.
bool is_handmade(const UnalignedFloat* weights, int64_t count) {
  constexpr int kMostSteps = 16;
  int64_t first = 0;
  while (first < count && weights[first] == 0) ++first;
  if (first == count) return false;  // zeros are exact either way
  if (are_multiples(weights, count, 1.0F / 256, 0x1p24F)) return true;
  for (int steps = 1; steps <= kMostSteps; ++steps) {
    if (are_multiples(weights + first, count - first, std::abs(weights[first]) / steps, kMostSteps + 0.5F))
      return true;
  }
  return false;
}

float max_or_nan(float a, float b) { return a > b || std::isnan(a) ? a : b; }

// Copies a tile's pixels to lie together, with zeros for the padding.
void copy_tile(const winograd::Grid& grid, const winograd::Corner& corner, const winograd::Image& image,
               int64_t tap, float* patch) {
  for (int64_t position = 0; position < kPositions; ++position, patch += image.channels) {
    const float* pixel = winograd::pixel_of(grid, corner, image, tap, position / kSide, position % kSide);
    pixel != nullptr ? std::copy_n(pixel, image.channels, patch) : std::fill_n(patch, image.channels, 0.0F);
  }
}

}  // namespace

bool suit_winograd(const Convolution& conv, const void* weights, const float* packed) {
  if (conv.precision != Precision::F32 || conv.taps() < 3) return false;
  const int64_t depth = conv.taps() * conv.inputs;
  for (int64_t filter = 0; filter < conv.groups * conv.outputs; ++filter) {
    if (is_handmade(static_cast<const UnalignedFloat*>(weights) + filter * depth, depth)) return false;
  }
  // A huge weight would drown its neighbours, and an infinite one would make NaN of them.
  constexpr int64_t kPiece = 1024;
  constexpr float kMostEnergy = 1e8;
  const int64_t group_floats = packed_floats(depth, conv.outputs);
  const int64_t used = depth * round_up(conv.outputs, panel_format().lanes);
  const int64_t pieces = ceil_div(used, kPiece);
  std::atomic<bool> moderate = true;
  parallel_ranges(conv.groups * pieces, kPiece, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t at = index % pieces * kPiece;
      const float energy =
          winograd::energy(packed + index / pieces * group_floats + at, std::min(kPiece, used - at));
      if (!(energy < kMostEnergy)) moderate = false;
    }
  });
  return moderate;
}

namespace winograd {

bool serves_each_window(const Grid& grid, const Corner& corner, const Image& image, float tile_energy) {
  if (!std::isfinite(tile_energy)) return false;
  float energies[kSide][kSide] = {};
  for (int64_t index = 0; index < grid.z.kernel * kPositions; ++index) {
    const int64_t row = index / kSide % kSide;
    const int64_t column = index % kSide;
    if (const float* pixel = pixel_of(grid, corner, image, index / kPositions, row, column))
      energies[row][column] += energy(pixel, image.channels);
  }
  for (int64_t y = 0; y < windows_from(grid.y, corner.y); ++y) {
    for (int64_t x = 0; x < windows_from(grid.x, corner.x); ++x) {
      float window = 0;
      for (int64_t tap = 0; tap < 9; ++tap) window += energies[y + tap / 3][x + tap % 3];
      if (tile_energy / kMostEnergyRatio > window) return false;
    }
  }
  return true;
}

int64_t direct_tile_floats(int64_t inputs, int64_t outputs) {
  return round_up(kPositions * inputs + kWindowRows * outputs, kLineFloats);
}

void convolve_tile_directly(const Grid& grid, int64_t tile, const Image& image, const PackedMatrix& filters,
                            const GemmOutput& output, float* scratch) {
  const Corner corner(grid, tile);
  const int64_t columns = filters.columns;
  float* const sums = scratch + kPositions * image.channels;
  const int64_t run = 3 * image.channels;
  for (int64_t row = 0; row < 3 * grid.z.kernel; ++row) {
    if (row % 3 == 0) copy_tile(grid, corner, image, row / 3, scratch);
    multiply_block(kWindowRows, scratch + row % 3 * kSide * image.channels, image.channels, filters,
                   {row * run, (row + 1) * run}, {.data = sums, .stride = columns, .bias = output.bias});
  }

  const OutputPatch patch = output_patch(grid, corner, kOutputSide);
  if (grid.max_pool) activate_rows(output.activation, sums, kWindowRows, columns, columns);
  for (int64_t y = 0; y < patch.rows; ++y) {
    GemmOutput line = offset(output, patch.first + y * patch.row_stride, 0);
    line.stride *= patch.column_stride;
    for (int64_t x = 0; x < patch.columns; ++x) {
      const float* sum = sums + (y * kSide + x) * (grid.max_pool ? 2 : 1) * columns;
      for (int64_t i = 0, at = x * line.stride; i < columns; ++i, ++at) {
        line.data[at] = grid.max_pool
                            ? max_or_nan(max_or_nan(sum[i], sum[columns + i]),
                                         max_or_nan(sum[kSide * columns + i], sum[(kSide + 1) * columns + i]))
                            : sum[i] + (line.addend != nullptr ? line.addend[at] : 0);
      }
    }
    if (!grid.max_pool) activate_rows(output.activation, line.data, patch.columns, line.stride, columns);
  }
}

}  // namespace winograd
}  // namespace onnxrun::kernels
