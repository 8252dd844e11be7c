#include "ops/ml/predictor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/convert.h"
#include "core/system/threads.h"
#include "kernels/elementwise/row_functions.h"
#include "kernels/reduce/softmax.h"
#include "ops/ml/parsed_once.h"

namespace onnxrun::ml {
namespace {

// The inverse of the normal distribution, by Newton's method on the logarithm of its lower tail.
double probit(double chance) {
  if (chance > 0.5) return -probit(1 - chance);
  double x = -std::sqrt(-2 * std::log(chance));
  for (int step = 0; step < 8 && std::isfinite(x); ++step) {
    const double tail = std::erfc(-x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x -= std::log(tail / chance) * tail / density;
  }
  return x;
}

// A softmax of the scores that are not zero.
template <class T>
void softmax_without_zeros(std::span<T> scores) {
  const T largest = std::ranges::max(scores);
  T total = 0;
  for (T& score : scores) {
    if (score != 0) total += score = std::exp(score - largest);
  }
  for (T& score : scores) score = total == 0 ? 1 / static_cast<T>(scores.size()) : score / total;
}

template <class T>
void apply(Transform transform, T* scores, int64_t rows, int64_t columns) {
  switch (transform) {
    case Transform::None:
      return;
    case Transform::Softmax:
      return kernels::softmax({rows, columns, 1, false}, scores, scores);
    case Transform::Logistic:
      return kernels::row_function(kernels::Operation::Activate, kDataTypeOf<T>)(
          {{scores}, scores, rows * columns, {.activation = {kernels::Activation::Kind::Sigmoid}}});
    case Transform::SoftmaxZero:
      for (int64_t row = 0; row < rows; ++row)
        softmax_without_zeros(std::span(scores + row * columns, columns));
      return;
    case Transform::Probit:
      for (T& score : std::span(scores, rows * columns)) score = static_cast<T>(probit(score));
  }
}

// Where the parts of one thread's scratch begin, and where it ends.
struct Room {
  int64_t features;
  int64_t scores;
  int64_t end;
};

Room room_for(const Predictor& predictor, int64_t rows, int64_t converted_width) {
  const auto after = [](int64_t start, int64_t bytes) {
    return round_up(checked_add(start, bytes), kAlignment);
  };
  const int64_t features = after(0, predictor.scratch_bytes);
  const int64_t scores = after(features, rows * converted_width * size_of(predictor.feature_type));
  return {features, scores, after(scores, checked_mul(predictor.columns, rows * int64_t{sizeof(double)}))};
}

void write_results(const Predictor& predictor, const Batch& batch, int64_t first, const Buffers& io) {
  const bool classifies = predictor.labels.kind() != Kind::None;
  if (classifies && io.out(0) != nullptr) {
    const int64_t size = size_of(predictor.labels.dtype());
    for (int64_t row = 0; row < batch.rows; ++row)
      std::memcpy(io.out(0) + (first + row) * size, predictor.labels.data() + batch.classes[row] * size,
                  size);
  }
  std::byte* scores = io.out(classifies ? 1 : 0);
  if (scores == nullptr) return;
  Floats::dispatch(predictor.score_type, [&]<class T>() {
    T* target = reinterpret_cast<T*>(scores) + first * predictor.columns;
    std::copy_n(batch.scores, batch.rows * predictor.columns, target);
    apply(predictor.transform, target, batch.rows, predictor.columns);
  });
}

}  // namespace

Transform read_transform(OpContext& op) {
  return static_cast<Transform>(
      op.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

void predict(OpContext& op, Predictor (*read)(OpContext&)) {
  const auto predictor = parsed_once(op, read);
  const DataType dtype = op.dtype(0);
  if (!is_float(dtype) && !is_integer(dtype)) refuse_type(dtype);
  require(op.rank(0) == 1 || op.rank(0) == 2, "the input must be [rows, features], but is {}", op.shape(0));
  const int64_t rows = op.rank(0) == 1 ? 1 : op.shape(0)[0];
  const int64_t width = op.shape(0).back();
  require(width >= predictor->features, "the input, {}, has no feature {}", op.shape(0),
          predictor->features - 1);
  require(width == predictor->features || predictor->takes_more_features,
          "the input is {}, but the model takes {} features", op.shape(0), predictor->features);
  if (predictor->labels.kind() != Kind::None) op.output(predictor->labels.dtype(), {rows});
  op.output(predictor->score_type, {rows, predictor->columns});

  const bool converts = dtype != predictor->feature_type;
  const Room room = room_for(*predictor, std::min(rows, Batch::kMostRows), converts ? width : 0);
  op.scratch(checked_mul(room.end, thread_count()));
  op.run(predictor->name, [=](const Buffers& io) {
    parallel_for(ceil_div(rows, Batch::kMostRows), [&](int64_t index, int worker) {
      const int64_t first = index * Batch::kMostRows;
      std::byte* scratch = io.scratch + worker * room.end;
      std::array<int64_t, Batch::kMostRows> classes;
      Batch batch{io.in(0) + first * width * size_of(dtype),
                  std::min(Batch::kMostRows, rows - first),
                  width,
                  reinterpret_cast<double*>(scratch + room.scores),
                  classes.data(),
                  scratch};
      if (converts) {
        convert(batch.features, dtype, scratch + room.features, predictor->feature_type, batch.rows * width);
        batch.features = scratch + room.features;
      }
      predictor->score(batch);
      write_results(*predictor, batch, first, io);
    });
  });
}

void choose_highest(const Batch& batch, int64_t columns) {
  for (int64_t row = 0; row < batch.rows; ++row) {
    const std::span scores(batch.scores + row * columns, columns);
    batch.classes[row] =
        std::ranges::max_element(scores, {}, [](double score) { return static_cast<float>(score); }) -
        scores.begin();
  }
}

}  // namespace onnxrun::ml
