// Where the terms of some windows lie in a channels-last image, so that a product can read them in place.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/conv/conv.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels {

// Terms that lie together, for each window of a tile. They are the first group's, and count as
// [tap][channel].
struct Run {
  std::array<const float*, kTileRows> rows;
  int64_t first;
  int64_t length;
};

class WindowRuns {
 public:
  // A window, which steps on without dividing.
  struct Cursor {
    int64_t frame, z, y, x;
  };

  // The terms are taken in steps of that many.
  WindowRuns(const Convolution& conv, int64_t step_terms);

  int64_t steps() const { return std::ssize(steps_); }
  int64_t most_runs() const { return most_runs_; }
  Cursor cursor_at(int64_t window) const;

  // The runs of one step for the next `count` windows, which the cursor passes. Padding reads as zeros, and a
  // tap that is padding for all the windows is left out.
  std::span<const Run> list(const float* input, Cursor& cursor, int64_t count, int64_t step,
                            Run* memory) const;

  // How many whole tiles from the cursor on, up to `most`, lie in one line and have no padding. Each has the
  // runs of the one before, `tile_step` floats further on. `skip` passes some of them.
  int64_t inner_tiles(const Cursor& cursor, int64_t most) const;
  int64_t tile_step() const { return kTileRows * x_.stride * pixel_; }
  void skip(Cursor& cursor, int64_t tiles) const;

 private:
  // A tap's share of a step. Places count from the window's corner.
  struct Piece {
    int64_t z, y, x;
    int64_t offset;
    int64_t first;
    int64_t length;
  };
  struct Step {
    std::vector<Piece> taps;
    std::vector<Piece> joined;  // for windows without padding
  };

  void advance(Cursor& cursor) const;

  WindowAxis z_, y_, x_;
  Range inner_;  // the windows of a line that have no padding
  int64_t pixel_;
  std::vector<Step> steps_;
  int64_t most_runs_ = 0;
  std::vector<float> zeros_;
};

}  // namespace onnxrun::kernels
