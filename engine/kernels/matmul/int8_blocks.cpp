#include "kernels/matmul/int8_blocks.h"

#include <cmath>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/int8_blocks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

// What one vector of a panel's columns needs to turn its sums into numbers.
struct Columns {
  HWY_INLINE Columns(const IntegerOutput& output, const PanelSums& panel, int64_t within)
      : sums(panel.sums + within),
        width(std::clamp<int64_t>(panel.columns.size() - within, 0, kWordLanes)),
        offset(hn::Zero(kWords)),
        scale(hn::Set(kFloats, output.input_scale)),
        bias(hn::Zero(kFloats)) {
    if (width == 0) return;
    const int64_t first = panel.columns.begin + within;
    if (output.integer_bias != nullptr) offset = hn::LoadN(kWords, output.integer_bias + first, width);
    if (panel.column_sums != nullptr) {
      offset = hn::NegMulAdd(hn::LoadU(kWords, panel.column_sums + within), hn::Set(kWords, panel.input_zero),
                             offset);
    }
    if (output.weight_scales != nullptr) {
      scale = hn::Mul(scale, output.scale_per_column ? hn::LoadN(kFloats, output.weight_scales + first, width)
                                                     : hn::Set(kFloats, *output.weight_scales));
    }
    if (output.bias != nullptr) bias = hn::LoadN(kFloats, output.bias + first, width);
  }

  HWY_INLINE void divide_by(float step) {
    scale = hn::Div(scale, hn::Set(kFloats, step));
    bias = hn::Div(bias, hn::Set(kFloats, step));
  }

  HWY_INLINE Words sum(int64_t row) const { return hn::Add(hn::LoadU(kWords, sums + row * kPanel), offset); }
  HWY_INLINE FloatVector number(int64_t row) const {
    return hn::Add(hn::Mul(hn::ConvertTo(kFloats, sum(row)), scale), bias);
  }

  const int32_t* sums;
  int64_t width;
  Words offset;
  FloatVector scale;
  FloatVector bias;
};

HWY_FLATTEN void store_panel_sums(const IntegerOutput& output, const PanelSums& panel) {
  const int64_t rows = panel.rows.size();
  const int64_t stride = output.stride;
  const int64_t start = panel.rows.begin * stride + panel.columns.begin;
  Columns first(output, panel, 0);
  Columns second(output, panel, kWordLanes);
  if (output.type == IntegerOutput::Type::Bytes) {
    first.divide_by(output.result.scale);
    second.divide_by(output.result.scale);
    const Rounding round(output.result, limits_after(output.activation, output.result));
    uint8_t* to = static_cast<uint8_t*>(output.data) + start;
    const int64_t width = panel.columns.size();
    for (int64_t row = 0; row < rows; ++row)
      store_panel(round(first.number(row), second.number(row)), to + row * stride, width);
    return;
  }

  const bool keeps_sums = output.type == IntegerOutput::Type::Sums;
  const auto* residual = static_cast<const float*>(output.residual);
  auto* to = static_cast<float*>(output.data);
  const auto store = [&](const Columns& columns, int64_t row, int64_t at) HWY_ATTR {
    FloatVector value = keeps_sums ? hn::BitCast(kFloats, columns.sum(row)) : columns.number(row);
    if (residual != nullptr) {
      value = hn::Add(value, columns.width == kWordLanes ? hn::LoadU(kFloats, residual + at)
                                                         : hn::LoadN(kFloats, residual + at, columns.width));
    }
    store_first(value, to + at, columns.width);
  };
  for (int64_t row = 0; row < rows; ++row) {
    store(first, row, start + row * stride);
    if (second.width > 0) store(second, row, start + row * stride + kWordLanes);
  }
}

void activate_floats(const Activation& activation, float* values, int64_t count) {
  activate_row(activation, values, values, count);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(store_panel_sums);
HWY_EXPORT(activate_floats);

IntegerOutput IntegerOutput::from(int64_t row, int64_t column) const {
  const int64_t bytes = (row * stride + column) * (type == Type::Bytes ? 1 : int64_t{sizeof(float)});
  IntegerOutput part = *this;
  part.data = static_cast<std::byte*>(data) + bytes;
  if (residual != nullptr) part.residual = static_cast<const std::byte*>(residual) + bytes;
  if (integer_bias != nullptr) part.integer_bias += column;
  if (scale_per_column) part.weight_scales += column;
  if (bias != nullptr) part.bias += column;
  return part;
}

Interval limits_after(const Activation& activation, const Quantization& to) {
  const Interval whole = to.limits();
  const auto quantized = [&](float value) {
    return std::clamp(std::nearbyint(value / to.scale) + static_cast<float>(to.zero), whole.low, whole.high);
  };
  if (activation.kind == Activation::Kind::Relu) return {static_cast<float>(to.zero), whole.high};
  if (activation.kind == Activation::Kind::Clip)
    return {quantized(activation.alpha), quantized(activation.beta)};
  return whole;
}

void store_sums(const IntegerOutput& output, const PanelSums& panel) {
  HWY_DYNAMIC_DISPATCH(store_panel_sums)(output, panel);
}

void finish_block(const IntegerOutput& output, Range rows, Range columns) {
  const bool activates =
      output.type == IntegerOutput::Type::Floats && output.activation.kind != Activation::Kind::None;
  if (!activates && output.table == nullptr && output.addition == nullptr) return;
  const int64_t together = columns.size() == output.stride ? rows.size() : 1;
  const int64_t count = together * columns.size();
  for (int64_t row = rows.begin; row < rows.end; row += together) {
    const int64_t at = row * output.stride + columns.begin;
    if (activates) {
      HWY_DYNAMIC_DISPATCH(activate_floats)(output.activation, static_cast<float*>(output.data) + at, count);
      continue;
    }
    uint8_t* bytes = static_cast<uint8_t*>(output.data) + at;
    if (output.table != nullptr) output.table->apply(bytes, count, bytes);
    if (output.addition != nullptr)
      output.addition->apply(bytes, static_cast<const uint8_t*>(output.residual) + at, 1, count, bytes);
  }
}

BlockGrid::BlockGrid(int64_t rows, int64_t most_rows, int64_t columns, int64_t depth, int threads)
    : rows_(rows), columns_(columns), block_rows_(std::max<int64_t>(rows, 1)) {
  constexpr double kLeastMultiplications = 1 << 15;
  constexpr int64_t kTasksPerThread = 4;
  constexpr int64_t kLine = 64;  // of the cache, in columns of bytes; two threads should not write to one
  if (rows > most_rows) {
    const int64_t unit = most_rows < kTileRows ? 1 : kTileRows;
    const int64_t blocks = round_up(ceil_div(rows, most_rows / unit * unit), threads);
    block_rows_ = round_up(ceil_div(rows, blocks), unit);
  }
  const int64_t blocks = std::max<int64_t>(ceil_div(rows, block_rows_), 1);
  const double multiplications =
      static_cast<double>(rows) * static_cast<double>(columns) * static_cast<double>(depth);
  const int64_t wanted = std::min<double>(kTasksPerThread * threads, multiplications / kLeastMultiplications);
  const int64_t parts =
      threads == 1 || blocks >= wanted
          ? 1
          : round_up(ceil_div(wanted, blocks), threads / std::gcd<int64_t>(threads, blocks));
  block_columns_ = std::max<int64_t>(ceil_div(ceil_div(columns, kLine), parts), 1) * kLine;
}

void BlockGrid::for_each(Callback<Range, Range, int> task) const {
  const int64_t across = ceil_div(columns_, block_columns_);
  parallel_for(ceil_div(rows_, block_rows_) * across, [&](int64_t index, int worker) {
    const int64_t row = index / across * block_rows_;
    const int64_t column = index % across * block_columns_;
    task({row, std::min(rows_, row + block_rows_)}, {column, std::min(columns_, column + block_columns_)},
         worker);
  });
}

}  // namespace onnxrun::kernels
#endif
