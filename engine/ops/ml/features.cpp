// The operators of ai.onnx.ml that pick, scale and fill in numeric features.
#include <cmath>

#include "ops/expansion.h"

namespace onnxrun::ml {
namespace {

using enum DataType;

void array_feature_extractor(OpContext& op) {
  Expansion e(op);
  const ValueId rows = op.rank(0) == 1 ? e.reshape(e.input(0), {1, op.count(0)}) : e.input(0);
  e.finish({e("Gather", {rows, e.reshape(e.input(1), {op.count(1)})}, {{"axis", int64_t{-1}}})});
}

void binarizer(OpContext& op) {
  Expansion e(op);
  const ValueId threshold = e.scalar(op.attribute("threshold", 0.0F), Float64);
  e.finish({e.cast(e("Greater", {e.cast(e.input(0), Float64), threshold}), op.dtype(0))});
}

// An attribute with one value for all features or one for each, as a constant of `dtype`.
template <class T>
ValueId per_feature(OpContext& op, Expansion& e, std::string_view name, DataType dtype) {
  const auto& values = op.attribute<std::vector<T>>(name);
  if (values.size() == 1) return e.cast(e.constant(Tensor::scalar(values[0])), dtype);
  require(op.rank(0) > 0 && op.shape(0).back() == std::ssize(values), "{} has {} values, but the input is {}",
          name, values.size(), op.shape(0));
  return e.cast(e.constant(Tensor::list(values)), dtype);
}

void scaler(OpContext& op) {
  const DataType dtype = op.dtype(0) == Float64 ? Float64 : Float32;
  Expansion e(op);
  ValueId x = e.cast(e.input(0), dtype);
  if (op.has_attribute("offset")) x = e("Sub", {x, per_feature<float>(op, e, "offset", dtype)});
  if (op.has_attribute("scale")) x = e("Mul", {x, per_feature<float>(op, e, "scale", dtype)});
  e.finish({e.cast(x, Float32)});
}

void imputer(OpContext& op) {
  const DataType dtype = op.dtype(0);
  const float real = op.attribute("replaced_value_float", 0.0F);
  const auto integer = op.attribute<int64_t>("replaced_value_int64", 0);
  Expansion e(op);
  const ValueId x = e.input(0);
  if (!is_float(dtype)) {
    const ValueId is_missing = e("Equal", {e.cast(x, Int64), e.constant(Tensor::scalar(integer))});
    return e.finish(
        {e("Where", {is_missing, per_feature<int64_t>(op, e, "imputed_value_int64s", dtype), x})});
  }
  const ValueId is_missing = std::isnan(real) ? e("IsNaN", {x}) : e("Equal", {x, e.scalar(real, dtype)});
  e.finish({e("Where", {is_missing, per_feature<float>(op, e, "imputed_value_floats", dtype), x})});
}

void normalizer(OpContext& op) {
  const auto p = static_cast<int64_t>(op.choice("norm", {"MAX", "L1", "L2"}));
  require(op.rank(0) == 1 || op.rank(0) == 2, "the input must be [rows, features], but is {}", op.shape(0));
  Expansion e(op);
  const ValueId x = e.cast(e.input(0), Float32);
  if (p > 0) return e.finish({e("LpNormalization", {x}, {{"p", p}})});
  const ValueId largest = e("ReduceMax", {e("Abs", {x}), e.ints({-1})});
  const ValueId is_zero = e("Equal", {largest, e.scalar(0, Float32)});
  e.finish({e("Div", {x, e("Where", {is_zero, e.scalar(1, Float32), largest})})});
}

// Each input is cut, or filled with zeros, to its stated width.
void feature_vectorizer(OpContext& op) {
  const auto& widths = op.attribute<Ints>("inputdimensions");
  require(widths.size() == op.input_count(), "there are {} inputs, but inputdimensions is {}",
          op.input_count(), widths);
  Expansion e(op);
  ValueIds parts;
  for (size_t index = 0; index < widths.size(); ++index) {
    require(widths[index] >= 0, "inputdimensions is {}, but may not be negative", widths);
    const int64_t axis = op.rank(index) > 1 ? 1 : 0;
    const ValueId rows = e("Flatten", {e.cast(e.input(index), Float32)}, {{"axis", axis}});
    const int64_t given = element_count(op.shape(index), axis, op.rank(index));
    parts.push_back(given == widths[index] ? rows
                                           : e("Pad", {rows, e.ints({0, 0, 0, widths[index] - given})}));
  }
  e.finish({e("Concat", parts, {{"axis", int64_t{1}}})});
}

const OperatorRows kRows{
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, 2, array_feature_extractor},
    {"ai.onnx.ml.Binarizer", 1, 1, binarizer},
    {"ai.onnx.ml.FeatureVectorizer", 1, kVariadic, feature_vectorizer},
    {"ai.onnx.ml.Imputer", 1, 1, imputer},
    {"ai.onnx.ml.Normalizer", 1, 1, normalizer},
    {"ai.onnx.ml.Scaler", 1, 1, scaler},
};

}  // namespace
}  // namespace onnxrun::ml
