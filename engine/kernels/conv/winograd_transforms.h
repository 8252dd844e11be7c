// The transforms of Winograd's F(4x4, 3x3), at the points 0, 1, -1, 1/2, -2 and infinity.
//
// A tile is 6x6 pixels of input and gives 4x4 of output. Transformed, a tile and a filter each have 36
// positions, and the convolution is one matrix product over the channels for each position.
#pragma once

#include <array>

#include "kernels/conv/window_geometry.h"
#include "kernels/matmul/gemm.h"

namespace onnxrun::kernels::winograd {

inline constexpr int64_t kOutputSide = 4;
inline constexpr int64_t kSide = 6;
inline constexpr int64_t kPositions = kSide * kSide;

// The weights' transform leaves out its divisions. The products make up for them, where it costs nothing.
constexpr float scale_of(int64_t position) {
  constexpr std::array<double, kSide> kDivisors = {1, 3, -3, -15.0 / 16, 15, 1};
  return static_cast<float>(1 / (kDivisors[position / kSide] * kDivisors[position % kSide]));
}

// Tiles are numbered along the rows of each frame in turn.
struct Grid {
  WindowAxis y;
  WindowAxis x;
  bool max_pool = false;  // then both axes have an even number of windows

  int64_t tiles_down() const { return ceil_div(y.windows, kOutputSide); }
  int64_t tiles_across() const { return ceil_div(x.windows, kOutputSide); }
};

// The first output pixel of a tile, which steps along the grid without dividing.
struct Corner {
  Corner(const Grid& grid, int64_t tile)
      : frame(tile / grid.tiles_across() / grid.tiles_down()),
        y(tile / grid.tiles_across() % grid.tiles_down() * kOutputSide),
        x(tile % grid.tiles_across() * kOutputSide) {}

  void advance(const Grid& grid) {
    if ((x += kOutputSide) < grid.x.windows) return;
    x = 0;
    if ((y += kOutputSide) < grid.y.windows) return;
    y = 0;
    ++frame;
  }

  int64_t frame, y, x;
};

// A rectangle of the output, after any pooling. Everything counts pixels.
struct OutputPatch {
  int64_t first;
  int64_t row_stride;
  int64_t rows;
  int64_t columns;
};

// What comes of one row of tiles, from `corner` on for that many columns of windows.
inline OutputPatch output_patch(const Grid& grid, const Corner& corner, int64_t columns) {
  const int shift = grid.max_pool ? 1 : 0;
  const int64_t width = grid.x.windows >> shift;
  return {((corner.frame * grid.y.windows + corner.y) >> shift) * width + (corner.x >> shift), width,
          std::min(kOutputSide, grid.y.windows - corner.y) >> shift,
          std::min(columns, grid.x.windows - corner.x) >> shift};
}

// For each position a matrix, with a row of channels for each tile.
struct Planes {
  float* data;
  int64_t position_stride;
  int64_t tile_stride;

  float* at(int64_t position, int64_t tile = 0) const {
    return data + position * position_stride + tile * tile_stride;
  }
};

// The first `channels` of pixels that are `pixel_stride` apart.
struct Image {
  const float* data;
  int64_t pixel_stride;
  int64_t channels;
};

// A pixel of a tile, or null in the padding.
inline const float* pixel_of(const Grid& grid, const Corner& corner, const Image& image, int64_t row,
                             int64_t column) {
  const int64_t y = grid.y.start(corner.y) + row;
  const int64_t x = grid.x.start(corner.x) + column;
  if (y < 0 || y >= grid.y.image || x < 0 || x >= grid.x.image) return nullptr;
  return image.data + ((corner.frame * grid.y.image + y) * grid.x.image + x) * image.pixel_stride;
}

// The sum of squares.
float energy(const float* values, int64_t count);

// There must be a vector of channels. `served` gets a flag for each tile: see winograd_guard.h.
void transform_input(const Grid& grid, Range tiles, const Image& image, const Planes& planes, bool* served);

// Makes the packed matrices of the six positions in one `row`, from packed 3x3 filters.
void transform_weights(const PackedMatrix& filters, int64_t row, float* matrices, int64_t matrix_stride);

// The rows of `planes` are filled up to whole vectors. A row of `output` is a pixel. Tiles that are not
// `served` are left as they are.
void transform_output(const Grid& grid, Range tiles, const Planes& planes, const bool* served,
                      int64_t channels, const GemmOutput& output);

}  // namespace onnxrun::kernels::winograd
