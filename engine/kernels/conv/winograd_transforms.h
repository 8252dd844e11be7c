// The transforms of Winograd's F(4x4, 3x3), at the points 0, 1, -1, 1/2, -2 and infinity.
//
// A tile is 6x6 pixels of input and gives 4x4 of output. Transformed, a tile and a filter each have 36
// positions, and the convolution is one matrix product over the channels for each position.
#pragma once

#include <array>

#include "kernels/conv/window_geometry.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels::winograd {

inline constexpr int64_t kOutputSide = 4;
inline constexpr int64_t kSide = 6;
inline constexpr int64_t kPositions = kSide * kSide;

// The weights' transform leaves out its divisions. The products make up for them, where it costs nothing.
constexpr float scale_of(int64_t position) {
  constexpr std::array<double, kSide> kDivisors = {1, 3, -3, -15.0 / 16, 15, 1};
  return static_cast<float>(1 / (kDivisors[position / kSide] * kDivisors[position % kSide]));
}

// An odd number of lines, so that the positions fall into different sets of the cache.
inline int64_t staggered(int64_t floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

// With a dilation, a tile's pixels and windows are that far apart, and as many tiles are interleaved.
inline int64_t tiles_along(const WindowAxis& axis, int64_t side = kOutputSide) {
  const int64_t span = side * axis.dilation;
  return axis.windows / span * axis.dilation + std::min(axis.windows % span, axis.dilation);
}
inline int64_t first_window(const WindowAxis& axis, int64_t tile, int64_t side = kOutputSide) {
  return tile / axis.dilation * axis.dilation * side + tile % axis.dilation;
}
inline int64_t windows_from(const WindowAxis& axis, int64_t first, int64_t most = kOutputSide) {
  const int64_t left = axis.windows - first;
  return std::min(most, axis.dilation == 1 ? left : ceil_div(left, axis.dilation));
}

// Tiles are numbered along the rows of each slice of each frame in turn. The taps along z count as more
// channels.
struct Grid {
  WindowAxis z;
  WindowAxis y;
  WindowAxis x;
  bool max_pool = false;  // then y and x have an even number of windows, and no dilation
};

// The first output pixel of a tile, which mostly steps along the grid without dividing.
struct Corner {
  Corner(const Grid& grid, int64_t tile) {
    const int64_t row = tile / tiles_along(grid.x);
    const int64_t slice = row / tiles_along(grid.y);
    frame = slice / grid.z.windows;
    z = slice % grid.z.windows;
    y = first_window(grid.y, row % tiles_along(grid.y));
    x = first_window(grid.x, tile % tiles_along(grid.x));
  }

  void advance(const Grid& grid) {
    if (step(grid.x, x) || step(grid.y, y) || ++z < grid.z.windows) return;
    z = 0;
    ++frame;
  }

  int64_t frame, z, y, x;

 private:
  // False if the axis starts again.
  static bool step(const WindowAxis& axis, int64_t& window) {
    ++window;
    if (axis.dilation == 1 || window % axis.dilation == 0) window += (kOutputSide - 1) * axis.dilation;
    if (window >= axis.windows) window = 0;
    return window != 0;
  }
};

// A rectangle of the output, after any pooling. Everything counts pixels.
struct OutputPatch {
  int64_t first;
  int64_t row_stride;
  int64_t column_stride;
  int64_t rows;
  int64_t columns;
};

// What comes of one row of tiles, from `corner` on for that many columns of windows.
inline OutputPatch output_patch(const Grid& grid, const Corner& corner, int64_t columns) {
  const int shift = grid.max_pool ? 1 : 0;
  const int64_t width = grid.x.windows >> shift;
  const int64_t line = (corner.frame * grid.z.windows + corner.z) * grid.y.windows + corner.y;
  return {(line >> shift) * width + (corner.x >> shift), width * grid.y.dilation, grid.x.dilation,
          windows_from(grid.y, corner.y) >> shift, windows_from(grid.x, corner.x, columns) >> shift};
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

// The slice of the image under one tap along z, or null in the padding.
inline const float* slice_of(const Grid& grid, const Corner& corner, const Image& image, int64_t tap) {
  const int64_t z = grid.z.start(corner.z) + tap * grid.z.dilation;
  if (z < 0 || z >= grid.z.image) return nullptr;
  return image.data + (corner.frame * grid.z.image + z) * grid.y.image * grid.x.image * image.pixel_stride;
}

// A pixel of a tile, likewise.
inline const float* pixel_of(const Grid& grid, const Corner& corner, const Image& image, int64_t tap,
                             int64_t row, int64_t column) {
  const float* slice = slice_of(grid, corner, image, tap);
  const int64_t y = grid.y.start(corner.y) + row * grid.y.dilation;
  const int64_t x = grid.x.start(corner.x) + column * grid.x.dilation;
  if (slice == nullptr || y < 0 || y >= grid.y.image || x < 0 || x >= grid.x.image) return nullptr;
  return slice + (y * grid.x.image + x) * image.pixel_stride;
}

// The sum of squares.
float energy(const float* values, int64_t count);

// There must be a vector of channels. `served` gets a flag for each tile: see winograd_guard.h.
void transform_input(const Grid& grid, Range tiles, const Image& image, const Planes& planes, bool* served);

// Makes the packed matrices of the six positions in one `row`, from packed filters of `slices` by 3 by 3.
void transform_weights(const PackedMatrix& filters, int64_t slices, int64_t row, float* matrices,
                       int64_t matrix_stride);

// The rows of `planes` are filled up to whole vectors. A row of `output` is a pixel. Tiles that are not
// `served` are left as they are.
void transform_output(const Grid& grid, Range tiles, const Planes& planes, const bool* served,
                      int64_t channels, const GemmOutput& output);

}  // namespace onnxrun::kernels::winograd
