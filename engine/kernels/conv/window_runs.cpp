#include "kernels/conv/window_runs.h"

#include <algorithm>

namespace onnxrun::kernels {
namespace {

bool is_on_image(const WindowAxis& axis, int64_t position) { return position >= 0 && position < axis.image; }
bool lies_on_image(const WindowAxis& axis, int64_t start) {
  return start >= 0 && start + axis.extent() <= axis.image;
}

}  // namespace

WindowRuns::WindowRuns(const Convolution& conv, int64_t step_terms)
    : pixel_(conv.groups * conv.inputs), zeros_(pixel_) {
  const WindowGeometry window = conv.window.with_rank(3);
  z_ = window.axes[0];
  y_ = window.axes[1];
  x_ = window.axes[2];
  inner_ = {x_.windows_with(0).begin, x_.windows_with(x_.kernel - 1).end};
  const int64_t terms = conv.taps() * conv.inputs;
  steps_.resize(std::max<int64_t>(ceil_div(terms, step_terms), 1));
  for (int64_t first = 0; first < terms;) {
    const int64_t tap = first / conv.inputs;
    const int64_t channel = first % conv.inputs;
    Piece piece{.z = tap / x_.kernel / y_.kernel * z_.dilation,
                .y = tap / x_.kernel % y_.kernel * y_.dilation,
                .x = tap % x_.kernel * x_.dilation,
                .first = first,
                .length = std::min(conv.inputs - channel, step_terms - first % step_terms)};
    piece.offset = ((piece.z * y_.image + piece.y) * x_.image + piece.x) * pixel_ + channel;

    Step& step = steps_[first / step_terms];
    step.taps.push_back(piece);
    if (!step.joined.empty() && step.joined.back().offset + step.joined.back().length == piece.offset) {
      step.joined.back().length += piece.length;
    } else {
      step.joined.push_back(piece);
    }
    most_runs_ = std::max(most_runs_, std::ssize(step.taps));
    first += piece.length;
  }
}

WindowRuns::Cursor WindowRuns::cursor_at(int64_t window) const {
  const int64_t line = window / x_.windows;
  return {line / y_.windows / z_.windows, line / y_.windows % z_.windows, line % y_.windows,
          window % x_.windows};
}

void WindowRuns::advance(Cursor& cursor) const {
  if (++cursor.x < x_.windows) return;
  cursor.x = 0;
  if (++cursor.y < y_.windows) return;
  cursor.y = 0;
  if (++cursor.z < z_.windows) return;
  cursor.z = 0;
  ++cursor.frame;
}

int64_t WindowRuns::inner_tiles(const Cursor& cursor, int64_t most) const {
  if (cursor.x < inner_.begin || !lies_on_image(z_, z_.start(cursor.z)) ||
      !lies_on_image(y_, y_.start(cursor.y)))
    return 0;
  return std::clamp<int64_t>((inner_.end - cursor.x) / kTileRows, 0, most);
}

void WindowRuns::skip(Cursor& cursor, int64_t tiles) const {
  cursor.x += tiles * kTileRows - 1;
  advance(cursor);
}

std::span<const Run> WindowRuns::list(const float* input, Cursor& cursor, int64_t count, int64_t step,
                                      Run* memory) const {
  struct Corner {
    int64_t z, y, x, offset;
  };
  const auto corner_of = [&](const Cursor& at) {
    Corner corner{z_.start(at.z), y_.start(at.y), x_.start(at.x)};
    corner.offset = (((at.frame * z_.image + corner.z) * y_.image + corner.y) * x_.image + corner.x) * pixel_;
    return corner;
  };
  Run* run = memory;

  // Most tiles are part of one line, and have no padding.
  if (inner_tiles(cursor, count / kTileRows) > 0) {
    const Corner first = corner_of(cursor);
    const int64_t row_step = x_.stride * pixel_;
    for (const Piece& piece : steps_[step].joined) {
#pragma GCC unroll 6
      for (int64_t row = 0; row < kTileRows; ++row)
        run->rows[row] = input + first.offset + piece.offset + row * row_step;
      run->first = piece.first;
      run++->length = piece.length;
    }
    skip(cursor, 1);
    return {memory, run};
  }

  std::array<Corner, kTileRows> corners;
  for (int64_t row = 0; row < count; ++row, advance(cursor)) corners[row] = corner_of(cursor);
  for (const Piece& piece : steps_[step].taps) {
    run->rows.fill(zeros_.data());
    bool is_needed = false;
    for (int64_t row = 0; row < count; ++row) {
      const Corner& corner = corners[row];
      if (is_on_image(x_, corner.x + piece.x) && is_on_image(y_, corner.y + piece.y) &&
          is_on_image(z_, corner.z + piece.z)) {
        run->rows[row] = input + (corner.offset + piece.offset);
        is_needed = true;
      }
    }
    run->first = piece.first;
    run->length = piece.length;
    if (is_needed) ++run;
  }
  return {memory, run};
}

}  // namespace onnxrun::kernels
