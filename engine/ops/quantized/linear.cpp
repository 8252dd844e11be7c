// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/convert.h"
#include "core/system/threads.h"
#include "kernels/elementwise/quantize.h"
#include "ops/quantized/operands.h"

namespace onnxrun {
namespace {

constexpr int64_t kChunk = 512;  // elements that the general loops convert at a time

// Neighbouring elements, with one scale and zero point (`step` is 0) or one each (`step` is 1).
struct Run {
  int64_t offset;
  int64_t count;
  const float* scales;
  const float* zeros;
  int64_t step;
};

// Which scale and zero point belongs to each element.
class Granularity {
 public:
  explicit Granularity(OpContext& op)
      : count_(op.count(0)),
        parameters_(op.count(1)),
        scale_type_(op.dtype(1)),
        zero_type_(op.has_input(2) ? op.dtype(2) : DataType::Undefined),
        block_(op.attribute<int64_t>("block_size", 0)) {
    op.ignore("axis");
    require(is_float(scale_type_) || scale_type_ == DataType::Int32, "the scale cannot be {}", scale_type_);
    require(block_ >= 0, "block_size must not be negative, but is {}", block_);
    if (op.has_input(2)) {
      require(op.shape(2) == op.shape(1) || (op.count(2) == 1 && parameters_ == 1),
              "the scale and the zero point must have the same shape, but have {} and {}", op.shape(1),
              op.shape(2));
    }
    op.scratch(2 * parameters_ * sizeof(float));
    if (is_per_tensor()) return;

    const Shape& shape = op.shape(0);
    const int64_t axis = op.rank(0) == 1 ? 0 : op.axis(op.rank(0), 1);
    length_ = shape[axis];
    inner_ = element_count(shape, axis + 1, op.rank(0));
    Shape wanted = {length_};
    if (block_ != 0) {
      wanted = shape;
      wanted[axis] = ceil_div(length_, block_);
    }
    require(op.shape(1) == wanted, "the scale must have the shape {} for axis {} of {}, but has {}", wanted,
            axis, shape, op.shape(1));
  }

  bool is_per_tensor() const { return parameters_ == 1; }

  void for_each_run(const Buffers& io, Callback<const Run&> visit) const {
    auto* scales = reinterpret_cast<float*>(io.scratch);
    float* zeros = scales + parameters_;
    convert(io.in(1), scale_type_, scales, DataType::Float32, parameters_);
    if (zero_type_ == DataType::Undefined) {
      std::fill_n(zeros, parameters_, 0.0F);
    } else {
      convert(io.in(2), zero_type_, zeros, DataType::Float32, parameters_);
    }
    parallel_ranges(count_, 1, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const Stretch stretch = stretch_from(begin);
        const int64_t count = std::min(stretch.count, end - begin);
        visit({begin, count, scales + stretch.parameter, zeros + stretch.parameter, stretch.step});
        begin += count;
      }
    });
  }

 private:
  struct Stretch {
    int64_t count;
    int64_t parameter;
    int64_t step;
  };

  Stretch stretch_from(int64_t offset) const {
    if (is_per_tensor()) return {count_, 0, 0};
    const int64_t within = offset % inner_;
    const int64_t along = offset / inner_ % length_;
    if (block_ == 0)
      return inner_ == 1 ? Stretch{length_ - along, along, 1} : Stretch{inner_ - within, along, 0};
    const int64_t block = offset / inner_ / length_ * ceil_div(length_, block_) + along / block_;
    if (inner_ == 1) return {std::min(block_ - along % block_, length_ - along), block, 0};
    return {inner_ - within, block * inner_ + within, 1};
  }

  int64_t count_;
  int64_t parameters_;
  DataType scale_type_;
  DataType zero_type_;
  int64_t block_;
  int64_t length_ = 1;
  int64_t inner_ = 1;
};

DataType type_attribute(OpContext& op, std::string_view name, DataType fallback) {
  const auto number = op.attribute<int64_t>(name, 0);
  return number == 0 ? fallback : data_type_from_onnx(number);
}

bool is_byte_integer(DataType dtype) { return is_integer(dtype) && size_of(dtype) == 1; }

bool is_quantized(DataType dtype) {
  return is_integer(dtype) ? bits_of(dtype) <= 32 : is_float(dtype) && bits_of(dtype) <= 8;
}

struct Quantizer {
  DataType from;
  DataType precision;
  DataType to;
  CastRules rules;

  double lowest() const {
    return is_signed_integer(to) ? -std::ldexp(0.5, static_cast<int>(bits_of(to))) : 0;
  }
  double highest() const { return lowest() + std::ldexp(1.0, static_cast<int>(bits_of(to))) - 1; }

  void round_to_precision(double* values, int64_t count) const {
    if (!is_float(precision)) return;
    std::array<double, kChunk> narrow;
    convert(values, DataType::Float64, narrow.data(), precision, count);
    convert(narrow.data(), precision, values, DataType::Float64, count);
  }

  void quantize(const std::byte* x, std::byte* y, const Run& run) const {
    const double low = lowest();
    const double high = highest();
    const bool rounds = is_integer(to);
    if (run.step == 0 && from == DataType::Float32 && precision == from && is_byte_integer(to)) {
      kernels::quantize(reinterpret_cast<const float*>(x) + run.offset, run.count, run.scales[0],
                        static_cast<int>(run.zeros[0]), {static_cast<float>(low), static_cast<float>(high)},
                        reinterpret_cast<uint8_t*>(y) + run.offset);
      return;
    }
    std::array<double, kChunk> values;
    for (int64_t done = 0; done < run.count; done += kChunk) {
      const int64_t count = std::min(kChunk, run.count - done);
      convert(x + (run.offset + done) * size_of(from), from, values.data(), DataType::Float64, count);
      round_to_precision(values.data(), count);
      for (int64_t i = 0; i < count; ++i) values[i] /= run.scales[(done + i) * run.step];
      round_to_precision(values.data(), count);
      for (int64_t i = 0; i < count; ++i) {
        const double zero = run.zeros[(done + i) * run.step];
        if (rounds) {
          values[i] = std::min(std::max(low, std::nearbyint(values[i]) + zero), high);
        } else if (zero != 0) {  // adding zero would lose the sign of -0
          values[i] += zero;
        }
      }
      convert(values.data(), DataType::Float64, y + (run.offset + done) * size_of(to), to, count, rules);
    }
  }
};

void offer_any_order(OpContext& op) {
  op.divisible_along(iota(op.rank(0)), {0});
  if (op.rank(1) <= 1 && op.count(1) == 1) op.any_layout([](const Ints&) { return Relaid(); });
}

void quantize_linear(OpContext& op) {
  const Granularity granularity(op);
  const Quantizer quantizer{
      .from = op.dtype(0),
      .precision =
          type_attribute(op, "precision", bits_of(op.dtype(1)) > 8 ? op.dtype(1) : DataType::Float32),
      .to = type_attribute(op, "output_dtype", op.has_input(2) ? op.dtype(2) : DataType::UInt8),
      .rules = {.saturate = op.flag("saturate", true)}};
  require(is_float(quantizer.from) || quantizer.from == DataType::Int32, "{} cannot be quantized",
          quantizer.from);
  require(is_quantized(quantizer.to), "{} is not a quantized type", quantizer.to);
  if (op.has_input(2)) {
    require(op.dtype(2) == quantizer.to, "output_dtype is {}, but the zero point is {}", quantizer.to,
            op.dtype(2));
  }
  op.output(quantizer.to, op.shape(0));
  if (granularity.is_per_tensor()) offer_any_order(op);
  op.run("quantize", [=](const Buffers& io) {
    granularity.for_each_run(io, [&](const Run& run) { quantizer.quantize(io.in(0), io.out(), run); });
  });
}

void dequantize(const std::byte* x, DataType from, std::byte* y, DataType to, const Run& run) {
  if (run.step == 0 && to == DataType::Float32 && is_byte_integer(from)) {
    kernels::dequantize(reinterpret_cast<const uint8_t*>(x) + run.offset, is_signed_integer(from), run.count,
                        run.scales[0], static_cast<int>(run.zeros[0]),
                        reinterpret_cast<float*>(y) + run.offset);
    return;
  }
  std::array<float, kChunk> values;
  for (int64_t done = 0; done < run.count; done += kChunk) {
    const int64_t count = std::min(kChunk, run.count - done);
    convert(x + (run.offset + done) * size_of(from), from, values.data(), DataType::Float32, count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t parameter = (done + i) * run.step;
      values[i] = (values[i] - run.zeros[parameter]) * run.scales[parameter];
    }
    convert(values.data(), DataType::Float32, y + (run.offset + done) * size_of(to), to, count);
  }
}

void dequantize_linear(OpContext& op) {
  const Granularity granularity(op);
  const DataType from = op.dtype(0);
  const DataType to = type_attribute(op, "output_dtype", op.dtype(1));
  require(is_quantized(from), "{} is not a quantized type", from);
  require(is_float(to), "the output must be a float, but is {}", to);
  if (op.has_input(2)) {
    require(op.dtype(2) == from, "the input is {}, but its zero point is {}", from, op.dtype(2));
  }
  op.output(to, op.shape(0));
  if (granularity.is_per_tensor()) offer_any_order(op);
  op.run("dequantize", [=](const Buffers& io) {
    granularity.for_each_run(io, [&](const Run& run) { dequantize(io.in(0), from, io.out(), to, run); });
  });
}

void dynamic_quantize_linear(OpContext& op) {
  if (op.dtype(0) != DataType::Float32) refuse_type(op.dtype(0));
  op.output(DataType::UInt8, op.shape(0));
  op.output(DataType::Float32, {});
  op.output(DataType::UInt8, {});
  op.run("dynamic quantize", [count = op.count(0)](const Buffers& io) {
    const kernels::Quantization found =
        kernels::quantize_dynamically(io.in<float>(0), count, io.out<uint8_t>(0));
    if (io.out(1) != nullptr) *io.out<float>(1) = found.scale;
    if (io.out(2) != nullptr) *io.out<uint8_t>(2) = static_cast<uint8_t>(found.zero);
  });
}

// ONNX Runtime had these for 16 and 4 bits before the standard did.
void as_standard(OpContext& op) {
  Expansion e(op);
  const std::string name = op.node().op.substr(op.node().op.rfind('.') + 1);
  require(op.has_input(0) && op.has_input(1), "it needs a value and a scale");
  e.finish({e(name, {e.input(0), e.input(1), e.input(2)}, passed_on_attributes(op))});
}

const OperatorRows kRows{
    {"QuantizeLinear", 10, 3, quantize_linear},
    {"DequantizeLinear", 10, 3, dequantize_linear, Dequantizes},
    {"com.microsoft.QuantizeLinear", 1, 3, as_standard},
    {"com.microsoft.DequantizeLinear", 1, 3, as_standard},
    {"DynamicQuantizeLinear", 11, 1, dynamic_quantize_linear},
};

}  // namespace
}  // namespace onnxrun
