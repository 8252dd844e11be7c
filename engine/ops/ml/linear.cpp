// LinearRegressor and LinearClassifier.
#include "ops/ml/linear.h"

#include "ops/ml/labels.h"

namespace onnxrun::ml {

int64_t vector_length(const std::vector<float>& values, int64_t count, std::string_view name) {
  require(count > 0 && !values.empty() && std::ssize(values) % count == 0,
          "{} has {} values, which do not divide into {} vectors", name, values.size(), count);
  return std::ssize(values) / count;
}

DotProducts::DotProducts(const std::vector<float>& values, int64_t count, std::string_view name) {
  const int64_t length = vector_length(values, count, name);
  memory_ = std::make_shared<Block>(kernels::packed_floats(length, count) * sizeof(float));
  matrix_ = kernels::pack_matrix({values.data(), length, count, length, true},
                                 reinterpret_cast<float*>(memory_->data()));
}

void DotProducts::operator()(const Batch& batch, float* products) const {
  kernels::gemm(batch.rows, reinterpret_cast<const float*>(batch.features), batch.width, matrix_,
                {products, matrix_.columns});
}

Predictor linear_regressor(const std::vector<float>& coefficients, std::vector<float> intercepts,
                           int64_t scores) {
  const int64_t features = vector_length(coefficients, scores, "coefficients");
  if (intercepts.empty()) intercepts.resize(scores);
  require(std::ssize(intercepts) == scores, "there are {} intercepts for {} scores", intercepts.size(),
          scores);
  const auto score = [intercepts,
                      multiply = DotProducts(coefficients, scores, "coefficients")](const Batch& batch) {
    auto* products = reinterpret_cast<float*>(batch.scratch);
    multiply(batch, products);
    double* next = batch.scores;
    for (int64_t row = 0; row < batch.rows; ++row) {
      for (const double intercept : intercepts) *next++ = *products++ + intercept;
    }
  };
  return {.name = "linear model",
          .features = features,
          .columns = scores,
          .scratch_bytes = Batch::kMostRows * scores * int64_t{sizeof(float)},
          .score = score};
}

Predictor linear_classifier(std::vector<float> coefficients, std::vector<float> intercepts,
                            const Tensor& labels) {
  // One score for two classes is the second's, and the first has its negative.
  if (labels.count() == 2 && intercepts.size() == 1) {
    for (std::vector<float>* values : {&coefficients, &intercepts}) {
      const std::vector<float> second = *values;
      for (float& value : *values) value = -value;
      values->insert(values->end(), second.begin(), second.end());
    }
  }
  Predictor predictor = linear_regressor(coefficients, std::move(intercepts), labels.count());
  predictor.labels = labels;
  predictor.score = [score = std::move(predictor.score), classes = labels.count()](const Batch& batch) {
    score(batch);
    choose_highest(batch, classes);
  };
  return predictor;
}

namespace {

Predictor read_linear_regressor(OpContext& op) {
  Predictor predictor = linear_regressor(op.attribute<std::vector<float>>("coefficients"),
                                         op.attribute<std::vector<float>>("intercepts", {}),
                                         op.attribute<int64_t>("targets", 1));
  predictor.transform = read_transform(op);
  return predictor;
}

Predictor read_linear_classifier(OpContext& op) {
  op.ignore("multi_class");  // how it was trained
  Predictor predictor = linear_classifier(op.attribute<std::vector<float>>("coefficients"),
                                          op.attribute<std::vector<float>>("intercepts", {}),
                                          read_labels(op, "classlabels_strings", "classlabels_ints"));
  predictor.transform = read_transform(op);
  return predictor;
}

const OperatorRows kRows{
    {"ai.onnx.ml.LinearClassifier", 1, 1, [](OpContext& op) { predict(op, read_linear_classifier); }},
    {"ai.onnx.ml.LinearRegressor", 1, 1, [](OpContext& op) { predict(op, read_linear_regressor); }},
};

}  // namespace
}  // namespace onnxrun::ml
