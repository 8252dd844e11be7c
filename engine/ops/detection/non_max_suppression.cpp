// NonMaxSuppression keeps the best boxes of each class that do not overlap a better one too much.
#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

enum Input : size_t { kBoxes, kScores, kMostBoxes, kOverlapLimit, kScoreLimit };

struct Interval {
  float low;
  float high;

  float length() const { return high - low; }
  float shared_with(Interval other) const { return std::min(high, other.high) - std::max(low, other.low); }
};

struct Box {
  Interval x;
  Interval y;

  float area() const { return x.length() * y.length(); }
};

struct Rules {
  bool centered;
  int64_t most_boxes;
  float overlap_limit;
  std::optional<float> score_limit;
};

Box read_box(const float* values, bool centered) {
  const auto interval = [&](float a, float b) {
    return centered ? Interval{a - b / 2, a + b / 2} : Interval{std::min(a, b), std::max(a, b)};
  };
  return {interval(values[0], values[2]), interval(values[1], values[3])};
}

float intersection_over_union(const Box& a, const Box& b) {
  const float width = a.x.shared_with(b.x);
  const float height = a.y.shared_with(b.y);
  return width > 0 && height > 0 ? width * height / (a.area() + b.area() - width * height) : 0;
}

// Best first; of equal scores, the earlier box.
Ints select_boxes(const Rules& rules, const float* boxes, const float* scores, int64_t count) {
  Ints candidates;
  for (int64_t index = 0; index < count; ++index) {
    if (rules.score_limit ? scores[index] > *rules.score_limit : !std::isnan(scores[index]))
      candidates.push_back(index);
  }
  const auto is_worse = [&](int64_t a, int64_t b) {
    return scores[a] != scores[b] ? scores[a] < scores[b] : a > b;
  };
  std::ranges::make_heap(candidates, is_worse);

  Ints selected;
  std::vector<Box> kept;
  for (; !candidates.empty() && std::ssize(selected) < rules.most_boxes; candidates.pop_back()) {
    std::ranges::pop_heap(candidates, is_worse);
    const Box box = read_box(boxes + 4 * candidates.back(), rules.centered);
    const auto hides = [&](const Box& better) {
      return intersection_over_union(better, box) > rules.overlap_limit;
    };
    if (std::ranges::any_of(kept, hides)) continue;
    check_deadline();
    kept.push_back(box);
    selected.push_back(candidates.back());
  }
  return selected;
}

template <class T>
std::optional<T> optional_scalar(const Tensors& inputs, size_t index) {
  if (index >= inputs.size() || inputs[index].count() == 0) return std::nullopt;
  return values_as<T>(inputs[index])[0];
}

void non_max_suppression(OpContext& op) {
  const bool centered = op.flag("center_point_box");
  const Shape& boxes = op.shape(kBoxes);
  const Shape& scores = op.shape(kScores);
  require(
      scores.size() == 3 && boxes == Shape{scores[0], scores[2], 4},
      "the boxes must be [batch, count, 4] and the scores [batch, classes, count], but they are {} and {}",
      boxes, scores);
  if (op.common_dtype(kBoxes, kMostBoxes) != DataType::Float32) refuse_type(op.dtype(kBoxes));
  for (size_t index = kMostBoxes; index < op.input_count(); ++index) {
    if (!op.has_input(index)) continue;
    require(op.count(index) <= 1 && Numbers::has(op.dtype(index)), "input {} must be one number, but is {}",
            index, op.type(index));
  }

  op.evaluate([centered](const Tensors& inputs) -> Tensors {
    const Rules rules{centered, optional_scalar<int64_t>(inputs, kMostBoxes).value_or(0),
                      optional_scalar<float>(inputs, kOverlapLimit).value_or(0),
                      optional_scalar<float>(inputs, kScoreLimit)};
    const Tensor all_boxes = inputs[kBoxes].aligned();
    const Tensor all_scores = inputs[kScores].aligned();
    const int64_t classes = all_scores.shape()[1];
    const int64_t count = all_scores.shape()[2];
    std::vector<Ints> selected(count > 0 ? all_scores.count() / count : 0);
    parallel_for(std::ssize(selected), [&](int64_t row, int) {
      selected[row] = select_boxes(rules, all_boxes.data<float>() + row / classes * count * 4,
                                   all_scores.data<float>() + row * count, count);
    });
    Ints triples;
    for (int64_t row = 0; row < std::ssize(selected); ++row) {
      for (const int64_t box : selected[row])
        triples.insert(triples.end(), {row / classes, row % classes, box});
    }
    return {Tensor::of<int64_t>({std::ssize(triples) / 3, 3}, triples)};
  });
}

const OperatorRows kRows{{"NonMaxSuppression", 10, 5, non_max_suppression}};

}  // namespace
}  // namespace onnxrun
