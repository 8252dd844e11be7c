// The three window functions, and MelWeightMatrix.
#include <cmath>
#include <numbers>

#include "ops/generated.h"

namespace onnxrun {
namespace {

DataType output_type(OpContext& op) {
  return data_type_from_onnx(op.attribute<int64_t>("output_datatype", 1));
}

void cosine_window(OpContext& op, double constant, double first, double second) {
  const int64_t size = op.int_scalar(0);
  const double period = static_cast<double>(size) - (op.flag("periodic", true) ? 0 : 1);
  generate(op, {output_type(op), {size}}, "window", [=](const Buffers&, int64_t index) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(index) / period;
    return constant - first * std::cos(angle) + second * std::cos(2 * angle);
  });
}

void hamming_window(OpContext& op) {
  if (op.opset() < 29) return cosine_window(op, 25.0 / 46, 21.0 / 46, 0);
  cosine_window(op, op.attribute("alpha", 0.54F), op.attribute("beta", 0.46F), 0);
}

double mel_of_hertz(double hertz) { return 2595 * std::log10(1 + hertz / 700); }
double hertz_of_mel(double mel) { return 700 * (std::pow(10, mel / 2595) - 1); }

void mel_weight_matrix(OpContext& op) {
  const int64_t bands = op.int_scalar(0);
  const int64_t length = op.int_scalar(1);
  const int64_t rate = op.int_scalar(2);
  const double lowest = op.double_scalar(3);
  const double highest = op.double_scalar(4);
  require(length >= 0 && rate > 0, "dft_length ({}) and sample_rate ({}) must be positive", length, rate);
  require(0 <= lowest && lowest <= highest && highest <= static_cast<double>(rate) / 2 + 1,
          "the band from {} to {} Hz must lie between 0 and half the sample rate of {}", lowest, highest,
          rate);

  const double first = mel_of_hertz(lowest);
  const double step = (mel_of_hertz(highest) - first) / (static_cast<double>(bands) + 2);
  const auto corner = [=](int64_t point) {
    const double hertz = hertz_of_mel(first + step * static_cast<double>(point));
    return std::floor((static_cast<double>(length) + 1) * hertz / static_cast<double>(rate));
  };
  generate(op, {output_type(op), {length / 2 + 1, bands}}, "mel weights", [=](const Buffers&, int64_t index) {
    const int64_t row = index / bands;
    const auto bin = static_cast<double>(row);
    const double peak = corner(index % bands + 1);
    if (bin == peak) return 1.0;
    const double foot = corner(index % bands + (bin < peak ? 0 : 2));
    return foot == peak ? 0.0 : std::max(0.0, (bin - foot) / (peak - foot));
  });
}

const OperatorRows kRows{
    {"HannWindow", 17, 1, [](OpContext& op) { cosine_window(op, 0.5, 0.5, 0); }},
    {"HammingWindow", 17, 1, hamming_window},
    {"BlackmanWindow", 17, 1, [](OpContext& op) { cosine_window(op, 0.42, 0.5, 0.08); }},
    {"MelWeightMatrix", 17, 5, mel_weight_matrix},
};

}  // namespace
}  // namespace onnxrun
