// How a product with compact weights is computed, and shared among threads.
#include <algorithm>

#include "core/system/machine.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/compact_parts.h"

namespace onnxrun::kernels {
namespace {

using Method = CompactProduct::Method;

// From this many rows on, a decoded block is used often enough to pay for storing it.
constexpr int64_t kLeastRowsForPanels = 3;

bool suits_integers(const CompactMatrix& b) {
  return (b.coding == Coding::Int4 || b.coding == Coding::Int8) && b.block % kGroupTerms == 0 &&
         (b.zero_points.data == nullptr || b.zero_points.dtype == DataType::UInt8);
}

int64_t group_count(const CompactMatrix& b) { return ceil_div(b.depth, kGroupTerms); }
int64_t column_unit() { return std::max(kCompactPanel, panel_format().width); }

// The columns that are decoded at a time, to stay in the L2 cache.
int64_t strip_width(const CompactMatrix& b) {
  const int64_t floats = l2_cache_size() / 4 / sizeof(float);
  return std::max<int64_t>(floats / depth_step(b.depth) / column_unit(), 1) * column_unit();
}

int64_t strip_floats(const CompactMatrix& b) { return depth_step(b.depth) * strip_width(b); }

// Calls `compute(rows, columns, worker)` on blocks that cover C. Threads share out the weights.
void for_each_part(const CompactProduct& product, int64_t most_rows, Callback<Range, Range, int> compute) {
  constexpr int64_t kRowUnit = 24;
  constexpr int64_t kLongRead = 5 * kLeastTaskWork;
  const CompactMatrix& b = product.b;
  const int64_t row_step = even_step(product.rows, most_rows, kRowUnit);
  const int64_t unit = column_unit();
  const int64_t across = ceil_div(b.columns, unit);
  const int64_t work = std::min(product.rows, row_step) * unit * (b.depth + 1);
  int64_t least = ceil_div(kLeastTaskWork, work);
  // A few rows are bound by memory, whose streams are slow to start, so a small matrix is cut just once for
  // each thread.
  if (product.rows < kLeastRowsForPanels)
    least = std::clamp(ceil_div(across, thread_count()), ceil_div(least, 4), ceil_div(kLongRead, work));
  parallel_tapering(ceil_div(product.rows, row_step) * across, least, [&](Range units, int worker) {
    while (units.size() > 0) {
      const int64_t row = units.begin / across * row_step;
      const int64_t first = units.begin % across;
      const int64_t run = std::min(units.size(), across - first);
      compute({row, std::min(row + row_step, product.rows)},
              {first * unit, std::min((first + run) * unit, b.columns)}, worker);
      units.begin += run;
    }
  });
}

void activate(const GemmOutput& c, Range rows, Range columns) {
  if (c.activation.kind == Activation::Kind::None) return;
  activate_rows(c.activation, offset(c, rows.begin, columns.begin).data, rows.size(), c.stride,
                columns.size());
}

void multiply_by_rows(const CompactProduct& product, const float* a, const GemmOutput& c, float* padded) {
  const CompactMatrix& b = product.b;
  const int64_t stride = group_count(b) * kGroupTerms;
  for (int64_t row = 0; row < product.rows; ++row) {
    float* end = std::copy_n(a + row * b.depth, b.depth, padded + row * stride);
    std::fill_n(end, stride - b.depth, 0.0F);
  }
  for_each_part(product, kLeastRowsForPanels, [&](Range rows, Range columns, int) {
    for (int64_t row = rows.begin; row < rows.end; ++row)
      multiply_decoding(padded + row * stride, b, columns, offset(c, row, 0));
    activate(c, rows, columns);
  });
}

void multiply_by_panels(const CompactProduct& product, const float* a, const GemmOutput& c, float* scratch) {
  constexpr int64_t kMostRows = 288;
  const CompactMatrix& b = product.b;
  const int64_t width = strip_width(b);
  for_each_part(product, kMostRows, [&](Range rows, Range columns, int worker) {
    float* memory = scratch + worker * strip_floats(b);
    for (int64_t first = columns.begin; first < columns.end; first += width) {
      const Range strip{first, std::min(first + width, columns.end)};
      for_each_depth_step(b.depth, [&](Range depth) {
        GemmOutput part = offset(c, rows.begin, first);
        if (depth.begin > 0) part.bias = nullptr, part.addend = part.data;
        if (depth.end < b.depth) part.activation = {};
        decode_block(b, depth, strip, memory);
        multiply_block(rows.size(), a + rows.begin * b.depth + depth.begin, b.depth,
                       {memory, depth.size(), strip.size()}, {0, depth.size()}, part, {.b = false});
      });
    }
  });
}

void multiply_in_integers(const CompactProduct& product, const float* a, const GemmOutput& c,
                          QuantizedGroup* groups) {
  constexpr int64_t kMostRows = 96;
  const CompactMatrix& b = product.b;
  const int64_t stride = group_count(b);
  parallel_ranges(product.rows, 2 * b.depth, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) quantize_row(a + row * b.depth, b, groups + row * stride);
  });
  for_each_part(product, kMostRows, [&](Range rows, Range columns, int) {
    multiply_quantized(rows.size(), groups + rows.begin * stride, b, columns, offset(c, rows.begin, 0));
    activate(c, rows, columns);
  });
}

}  // namespace

CompactMatrix slice(CompactMatrix b, Range columns) {
  b.words += columns.begin * b.column_words();
  for (BlockValues* values : {&b.scales, &b.zero_points}) {
    if (values->data != nullptr) values->data += columns.begin * b.blocks() * values->width();
  }
  b.columns = columns.size();
  return b;
}

CompactProduct::CompactProduct(int64_t row_count, const CompactMatrix& matrix, bool may_quantize)
    : rows(row_count),
      b(matrix),
      method(may_quantize && suits_integers(b) ? Method::Integers
             : rows < kLeastRowsForPanels      ? Method::Rows
                                               : Method::Panels) {}

size_t CompactProduct::scratch_bytes() const {
  if (method == Method::Panels) return thread_count() * strip_floats(b) * sizeof(float);
  const size_t group_bytes = method == Method::Rows ? kGroupTerms * sizeof(float) : sizeof(QuantizedGroup);
  return rows * group_count(b) * group_bytes;
}

void CompactProduct::operator()(const float* a, const GemmOutput& c, std::byte* scratch) const {
  if (rows == 0 || b.columns == 0) return;
  switch (method) {
    case Method::Rows:
      return multiply_by_rows(*this, a, c, reinterpret_cast<float*>(scratch));
    case Method::Panels:
      return multiply_by_panels(*this, a, c, reinterpret_cast<float*>(scratch));
    case Method::Integers:
      return multiply_in_integers(*this, a, c, reinterpret_cast<QuantizedGroup*>(scratch));
  }
}

}  // namespace onnxrun::kernels
