// Packing B into panels, in one pass from wherever it lies.
#include <algorithm>

#include "kernels/matmul/blocks.h"

// Packing is bound by memory, so it is compiled for the baseline instruction set alone.
#include <hwy/highway.h>

namespace onnxrun::kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kRowsAtOnce = 8;
constexpr int64_t kQuad = 4;
constexpr hn::FixedTag<float, kQuad> kQuadTag;
using Quad = hn::Vec<decltype(kQuadTag)>;

Quad load_quad(const UnalignedFloat* source) {
  const hn::FixedTag<uint8_t, sizeof(Quad)> bytes;
  return hn::BitCast(kQuadTag, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(source)));
}

HWY_INLINE void fetch(const UnalignedFloat* data, int64_t count) {
  for (int64_t i = 0; i < count; i += kLineFloats) __builtin_prefetch(data + i, 0, 2);
}

// One panel's share of the columns, and where it goes.
struct Panel {
  int64_t first;
  int64_t columns;
  int64_t width;
  float* data;
};

void copy_rows(const MatrixView& b, Range rows, const Panel& panel) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const UnalignedFloat* source = b.data + row * b.stride + panel.first;
    float* target = panel.data + row * panel.width;
    int64_t column = 0;
    for (; column + kQuad <= panel.columns; column += kQuad) {
      hn::StoreU(load_quad(source + column), kQuadTag, target + column);
    }
    for (; column < panel.columns; ++column) target[column] = source[column];
    for (; column < panel.width; ++column) target[column] = 0;
  }
}

// Fills four rows of a panel from four neighbours in each of B's columns.
void transpose_quads(const UnalignedFloat* source, int64_t stride, int64_t columns, float* const* rows) {
  for (int64_t column = 0; column < columns; column += kQuad, source += kQuad * stride) {
    const Quad a = load_quad(source);
    const Quad b = load_quad(source + stride);
    const Quad c = load_quad(source + 2 * stride);
    const Quad d = load_quad(source + 3 * stride);
    const Quad ac_low = hn::InterleaveLower(kQuadTag, a, c);
    const Quad bd_low = hn::InterleaveLower(kQuadTag, b, d);
    const Quad ac_high = hn::InterleaveUpper(kQuadTag, a, c);
    const Quad bd_high = hn::InterleaveUpper(kQuadTag, b, d);
    hn::StoreU(hn::InterleaveLower(kQuadTag, ac_low, bd_low), kQuadTag, rows[0] + column);
    hn::StoreU(hn::InterleaveUpper(kQuadTag, ac_low, bd_low), kQuadTag, rows[1] + column);
    hn::StoreU(hn::InterleaveLower(kQuadTag, ac_high, bd_high), kQuadTag, rows[2] + column);
    hn::StoreU(hn::InterleaveUpper(kQuadTag, ac_high, bd_high), kQuadTag, rows[3] + column);
  }
}

void transpose_panel(const MatrixView& b, int64_t taps, const Panel& panel) {
  const int64_t channels = b.depth / taps;
  int64_t tap = 0;
  int64_t channel = 0;
  for (int64_t first = 0; first < b.depth; first += kQuad) {
    const UnalignedFloat* source = b.data + panel.first * b.stride + first;
    // Memory is far quicker when read in order, so the next panel's columns are fetched that way.
    if (b.stride == b.depth)
      fetch(b.data + (panel.first + panel.columns) * b.stride + first * panel.columns, kQuad * panel.columns);
    const int64_t count = std::min(kQuad, b.depth - first);
    float* rows[kQuad] = {};
    for (int64_t i = 0; i < count; ++i) {
      rows[i] = panel.data + (tap * channels + channel) * panel.width;
      if (++tap == taps) tap = 0, ++channel;
    }
    const int64_t whole = count == kQuad ? panel.columns / kQuad * kQuad : 0;
    transpose_quads(source, b.stride, whole, rows);
    if (whole == panel.width) continue;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t column = whole; column < panel.columns; ++column)
        rows[i][column] = source[column * b.stride + i];
      std::fill(rows[i] + panel.columns, rows[i] + panel.width, 0.0F);
    }
  }
}

template <class Visit>
void for_each_panel(const MatrixView& b, Range columns, float* memory, const Visit& visit) {
  const PanelFormat format = panel_format();
  for (int64_t first = columns.begin; first < columns.end; first += format.width) {
    const int64_t count = std::min(format.width, columns.end - first);
    visit(Panel{first, count, round_up(count, format.lanes), memory + first * b.depth});
  }
}

// A few rows at a time across all panels, while the next few are fetched in order.
void pack_rows(const MatrixView& b, Range rows, float* memory) {
  for (int64_t row = rows.begin; row < rows.end; row += kRowsAtOnce) {
    for_each_panel(b, {0, b.columns}, memory, [&](const Panel& panel) {
      if (b.stride == b.columns)
        fetch(b.data + (row + kRowsAtOnce) * b.stride + kRowsAtOnce * panel.first,
              kRowsAtOnce * panel.columns);
      copy_rows(b, {row, std::min(row + kRowsAtOnce, rows.end)}, panel);
    });
  }
}

// Two threads that touch a fresh huge page together would each have the kernel clear one.
void touch_huge_pages(float* memory, int64_t count) {
  constexpr int64_t kHugePageFloats = (2 << 20) / sizeof(float);
  parallel_for(ceil_div(count, kHugePageFloats),
               [&](int64_t page, int) { memory[page * kHugePageFloats] = 0; });
}

}  // namespace

void pack_columns(const MatrixView& b, Range columns, float* memory, int64_t taps) {
  for_each_panel(b, columns, memory, [&](const Panel& panel) { transpose_panel(b, taps, panel); });
}

PackedMatrix pack_matrix(const MatrixView& b, float* memory) {
  b.transposed ? pack_columns(b, {0, b.columns}, memory) : pack_rows(b, {0, b.depth}, memory);
  return {memory, b.depth, b.columns};
}

PackedMatrix parallel_pack_matrix(const MatrixView& b, float* memory) {
  touch_huge_pages(memory, packed_floats(b.depth, b.columns));
  // Each thread reads along B's memory.
  const int64_t lines = b.transposed ? b.columns : b.depth;
  const int64_t step = b.transposed ? panel_format().width : kRowsAtOnce;
  const int64_t step_floats = step * (b.transposed ? b.depth : b.columns);
  parallel_tapering(ceil_div(lines, step), ceil_div(kLeastTaskWork / 8, step_floats + 1),
                    [&](Range steps, int) {
                      const Range part{steps.begin * step, std::min(steps.end * step, lines)};
                      b.transposed ? pack_columns(b, part, memory) : pack_rows(b, part, memory);
                    });
  return {memory, b.depth, b.columns};
}

}  // namespace onnxrun::kernels
