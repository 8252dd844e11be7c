// The random operators.
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/generated.h"
#include "ops/random/draws.h"

namespace onnxrun {
namespace {

// SplitMix64, whose n-th number needs none of the earlier ones, so threads can share a stream out.
class Stream {
 public:
  explicit Stream(const Seeds& seeds) : seed_(seeds.next()) {}

  // In [0, 1), with few enough bits that a type with `digits` of them does not round it up to 1.
  double uniform(int64_t index, int digits = 53) const {
    return static_cast<double>(bits(index) >> (64 - digits)) / static_cast<double>(uint64_t{1} << digits);
  }

  // Box and Muller's transform.
  double normal(int64_t index) const {
    const auto angle = static_cast<float>(2 * std::numbers::pi * uniform(2 * index + 1));
    return std::sqrt(-2 * std::log(1 - uniform(2 * index))) * std::cos(angle);
  }

 private:
  uint64_t bits(int64_t index) const { return scramble(seed_ + (index + 1) * uint64_t{0x9E3779B97F4A7C15}); }

  uint64_t seed_;
};

Seeds read_seeds(OpContext& op) {
  if (!op.has_attribute("seed")) return Seeds(op.node());
  return {op.node(), scramble(std::bit_cast<uint32_t>(op.attribute<float>("seed")))};
}

// Fills the output with `element(stream, io, index)`.
template <class Element>
void draw(OpContext& op, const TensorType& type, std::string name, Element element) {
  generate_anew(op, type, std::move(name), [element, seeds = read_seeds(op)](const Buffers& io) {
    return [&, stream = Stream(seeds)](int64_t index) { return element(stream, io, index); };
  });
}

DataType output_type(OpContext& op, DataType fallback) {
  return data_type_from_onnx(op.attribute("dtype", static_cast<int64_t>(fallback)));
}

// The "Like" operators have an input, and the others a shape.
TensorType float_output(OpContext& op) {
  const TensorType type = op.node().op.ends_with("Like")
                              ? TensorType{output_type(op, op.dtype(0)), op.shape(0)}
                              : TensorType{output_type(op, DataType::Float32), op.attribute<Ints>("shape")};
  require(Floats::has(type.dtype) || is_half(type.dtype), "the output must be a float, but is {}",
          type.dtype);
  return type;
}

int significant_bits(DataType dtype) {
  switch (dtype) {
    case DataType::BFloat16:
      return 8;
    case DataType::Float16:
      return 11;
    case DataType::Float32:
      return 24;
    default:
      return 53;
  }
}

void random_uniform(OpContext& op) {
  const double low = op.attribute("low", 0.0F);
  const double high = op.attribute("high", 1.0F);
  const TensorType type = float_output(op);
  draw(op, type, "uniform",
       [=, digits = significant_bits(type.dtype)](const Stream& stream, const Buffers&, int64_t index) {
         return low + (high - low) * stream.uniform(index, digits);
       });
}

void random_normal(OpContext& op) {
  const double mean = op.attribute("mean", 0.0F);
  const double scale = op.attribute("scale", 1.0F);
  draw(op, float_output(op), "normal", [=](const Stream& stream, const Buffers&, int64_t index) {
    return mean + scale * stream.normal(index);
  });
}

void bernoulli(OpContext& op) {
  const DataType from = op.dtype(0);
  if (!is_float(from)) refuse_type(from);
  draw(op, {output_type(op, from), op.shape(0)}, "bernoulli",
       [=](const Stream& stream, const Buffers& io, int64_t index) {
         double chance = 0;
         convert(io.in(0) + index * size_of(from), from, &chance, DataType::Float64, 1);
         return stream.uniform(index) < chance ? 1.0 : 0.0;
       });
}

void multinomial(OpContext& op) {
  const Seeds seeds = read_seeds(op);
  const auto samples = op.attribute<int64_t>("sample_size", 1);
  const DataType from = op.dtype(0);
  const DataType to = output_type(op, DataType::Int32);
  if (!is_float(from)) refuse_type(from);
  require(op.rank(0) == 2 && op.shape(0)[1] > 0, "the input must be [batch, classes], but is {}",
          op.shape(0));
  const int64_t rows = op.shape(0)[0];
  const int64_t classes = op.shape(0)[1];
  op.output(to, {rows, samples});
  op.scratch(classes * sizeof(double));
  op.run<Types<int32_t, int64_t>>(to, "multinomial", [=]<class T>(const Buffers& io) {
    const Stream stream(seeds);
    auto* totals = reinterpret_cast<double*>(io.scratch);
    for (int64_t row = 0; row < rows; ++row) {
      convert(io.in(0) + row * classes * size_of(from), from, totals, DataType::Float64, classes);
      const double largest = *std::max_element(totals, totals + classes);
      double total = 0;
      for (int64_t i = 0; i < classes; ++i) totals[i] = total += std::exp(totals[i] - largest);
      if (std::isnan(total)) fail(Fault::Run, "row {} of the log-probabilities is not a distribution", row);
      for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
        const double* drawn = std::upper_bound(totals, totals + classes - 1, stream.uniform(i) * total);
        io.out<T>()[i] = static_cast<T>(drawn - totals);
      }
    }
  });
}

constexpr std::string_view kNote = "the same numbers in each run of the model";

const OperatorRows kRows{
    {"RandomUniform", 1, 0, random_uniform, Random, kNote},
    {"RandomUniformLike", 1, 1, random_uniform, Random, kNote},
    {"RandomNormal", 1, 0, random_normal, Random, kNote},
    {"RandomNormalLike", 1, 1, random_normal, Random, kNote},
    {"Bernoulli", 15, 1, bernoulli, Random, kNote},
    {"Multinomial", 7, 1, multinomial, Random, kNote},
};

}  // namespace
}  // namespace onnxrun
