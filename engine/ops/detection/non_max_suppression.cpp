// NonMaxSuppression keeps the best boxes of each class that do not overlap a better one too much.
#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "kernels/detection/box_set.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

enum Input : size_t { kBoxes, kScores, kMostBoxes, kOverlapLimit, kScoreLimit };

struct Rules {
  bool centered;
  int64_t most_boxes;
  float overlap_limit;
  std::optional<float> score_limit;
};

kernels::Box read_box(const float* v, bool centered) {
  if (centered) return {v[0] - v[2] / 2, v[0] + v[2] / 2, v[1] - v[3] / 2, v[1] + v[3] / 2};
  return {std::min(v[0], v[2]), std::max(v[0], v[2]), std::min(v[1], v[3]), std::max(v[1], v[3])};
}

struct Candidate {
  float score;
  int64_t index;
};

// Best first; of equal scores, the earlier box.
Ints select_boxes(const Rules& rules, const float* boxes, const float* scores, int64_t count) {
  std::vector<Candidate> candidates;
  for (int64_t index = 0; index < count; ++index) {
    if (rules.score_limit ? scores[index] > *rules.score_limit : !std::isnan(scores[index]))
      candidates.push_back({scores[index], index});
  }
  const auto is_better = [](const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score > b.score : a.index < b.index;
  };
  // Sorting the boxes into strips pays only if many may be kept.
  constexpr int64_t kFewBoxes = 256;
  std::vector<kernels::Box> expected;
  for (size_t i = 0; rules.most_boxes > kFewBoxes && i < candidates.size(); ++i)
    expected.push_back(read_box(boxes + 4 * candidates[i].index, rules.centered));
  kernels::BoxSet kept(expected, rules.overlap_limit);

  Ints selected;
  auto sorted_end = candidates.begin();
  for (auto next = sorted_end; next != candidates.end() && std::ssize(selected) < rules.most_boxes; ++next) {
    // Often the best few are enough, so the rest are put in order only when they are reached.
    if (next == sorted_end) {
      sorted_end += std::min(candidates.end() - next, kFewBoxes + 8 * (next - candidates.begin()));
      std::nth_element(next, sorted_end, candidates.end(), is_better);
      std::sort(next, sorted_end, is_better);
    }
    if (!kept.add_unless_hidden(read_box(boxes + 4 * next->index, rules.centered))) continue;
    check_deadline();
    selected.push_back(next->index);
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
