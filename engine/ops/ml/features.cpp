// ArrayFeatureExtractor, Binarizer and LabelEncoder, of the ai.onnx.ml domain.
#include <bit>
#include <cmath>
#include <unordered_map>

#include "core/convert.h"
#include "ops/expansion.h"

namespace onnxrun {
namespace {

void array_feature_extractor(OpContext& op) {
  Expansion e(op);
  const ValueId rows = op.rank(0) == 1 ? e.reshape(e.input(0), {1, op.count(0)}) : e.input(0);
  e.finish({e("Gather", {rows, e.reshape(e.input(1), {op.count(1)})}, {{"axis", int64_t{-1}}})});
}

void binarizer(OpContext& op) {
  Expansion e(op);
  const ValueId threshold = e.scalar(op.attribute("threshold", 0.0F), DataType::Float64);
  e.finish({e.cast(e("Greater", {e.cast(e.input(0), DataType::Float64), threshold}), op.dtype(0))});
}

// Equal for equal labels, and for any two NaNs.
template <class T>
int64_t key_of(T label) {
  if constexpr (std::is_integral_v<T>) {
    return label;
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(label) ? -1 : std::bit_cast<int64_t>(label + 0.0);
  } else {
    return std::bit_cast<int64_t>(label);
  }
}

Tensor tensor_of_strings(const Strings& strings) {
  return Tensor::list(std::vector<Text>(strings.begin(), strings.end()));
}

// `side` is "keys" or "values".
Tensor read_labels(OpContext& op, const std::string& side) {
  if (op.has_attribute(side + "_strings")) return tensor_of_strings(op.attribute<Strings>(side + "_strings"));
  if (op.has_attribute(side + "_int64s")) return Tensor::list(op.attribute<Ints>(side + "_int64s"));
  if (op.has_attribute(side + "_floats"))
    return Tensor::list(op.attribute<std::vector<float>>(side + "_floats"));
  return op.attribute<Tensor>(side + "_tensor").aligned();
}

Tensor read_default(OpContext& op, DataType dtype) {
  const Tensor text = Tensor::scalar(Text(op.attribute<std::string>("default_string", "_Unused")));
  const Tensor integer = Tensor::scalar(op.attribute<int64_t>("default_int64", -1));
  const Tensor real = Tensor::scalar(op.attribute("default_float", -0.0F));
  const Tensor& of_same_kind = dtype == DataType::String ? text : is_float(dtype) ? real : integer;
  const Tensor chosen = op.attribute("default_tensor", of_same_kind);
  require(chosen.count() == 1, "default_tensor must hold one value, but is {}", chosen.type());
  return convert(chosen.aligned(), dtype);
}

void label_encoder(OpContext& op) {
  Tensor keys;
  Tensor values;
  if (op.opset() == 1) {
    keys = tensor_of_strings(op.attribute<Strings>("classes_strings"));
    values = Tensor::list(iota(keys.count()));
    if (op.dtype(0) != DataType::String) std::swap(keys, values);
  } else {
    keys = read_labels(op, "keys");
    values = read_labels(op, "values");
  }
  const Tensor fallback = read_default(op, values.dtype());
  require(keys.dtype() == op.dtype(0), "the keys are {}, but the input is {}", keys.dtype(), op.dtype(0));
  require(keys.count() == values.count(), "there are {} keys, but {} values", keys.count(), values.count());
  op.output(values.dtype(), op.shape(0));

  Types<int16_t, int32_t, int64_t, float, double, Text>::dispatch(keys.dtype(), [&]<class T>() {
    std::unordered_map<int64_t, int64_t> positions;
    for (int64_t i = 0; i < keys.count(); ++i) positions[key_of(keys.data<T>()[i])] = i;
    op.run("look up", [=, count = op.count(0), size = size_of(values.dtype())](const Buffers& io) {
      for (int64_t i = 0; i < count; ++i) {
        const auto found = positions.find(key_of(io.in<T>(0)[i]));
        const std::byte* value =
            found == positions.end() ? fallback.data() : values.data() + found->second * size;
        std::memcpy(io.out() + i * size, value, size);
      }
    });
  });
}

const OperatorRows kRows{
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, 2, array_feature_extractor},
    {"ai.onnx.ml.Binarizer", 1, 1, binarizer},
    {"ai.onnx.ml.LabelEncoder", 1, 1, label_encoder},
};

}  // namespace
}  // namespace onnxrun
