#include "toolkit/measure/boxes.h"

#include <functional>
#include <map>

#include "core/convert.h"
#include "toolkit/formats/text.h"
#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {
namespace {

bool is_whole(float value) { return value == std::floor(value) && std::abs(value) < 1e9; }

// NaN is not, and its box is dropped later.
bool is_beyond_scores(float value) { return value < -0.01F || value > 1.01F; }

// A detector's one output, read in one of the layouts.
class Candidates {
 public:
  Candidates(const Tensor& floats, BoxLayout layout)
      : values_(floats.data<float>()),
        layout_(layout),
        count_(floats.shape()[layout == BoxLayout::Yolo8 ? 1 : 0]),
        fields_(floats.shape()[layout == BoxLayout::Yolo8 ? 0 : 1]) {}

  BoxLayout layout() const { return layout_; }
  int64_t count() const { return count_; }
  int64_t fields() const { return fields_; }
  int64_t classes() const { return fields_ - first_class(); }
  bool has_shape() const { return layout_ == BoxLayout::List ? fields_ == 6 : classes() >= 1; }
  bool has_classes(int64_t wanted) const { return layout_ == BoxLayout::List || classes() == wanted; }

  // Scores lie between 0 and 1, which positions do not.
  bool is_plausible() const {
    const int64_t scores_end = layout_ == BoxLayout::List ? 5 : fields_;
    bool is_scored = true;
    for (int64_t field = 4; field < scores_end && is_scored; ++field) {
      for (int64_t i = 0; i < count_; ++i) is_scored &= !is_beyond_scores(at(i, field));
    }
    for (int64_t i = 0; layout_ == BoxLayout::List && i < count_; ++i) is_scored &= is_whole(at(i, 5));
    return is_scored;
  }

  bool scores_any_class() const {
    for (int64_t i = 0; i < count_; ++i) {
      if (at(i, 5) != 0) return true;
    }
    return false;
  }

  Boxes above(double least) const {
    Boxes boxes;
    for (int64_t i = 0; i < count_; ++i) {
      const Box box = layout_ == BoxLayout::List ? listed(i) : best_of(i);
      if (box.score > least) boxes.push_back(box);
    }
    return boxes;
  }

 private:
  float at(int64_t i, int64_t field) const {
    return values_[layout_ == BoxLayout::Yolo8 ? field * count_ + i : i * fields_ + field];
  }
  int64_t first_class() const { return layout_ == BoxLayout::Yolo5 ? 5 : 4; }

  Box listed(int64_t i) const {
    if (!is_whole(at(i, 5))) fail(Fault::Input, Cure{"box_layout"}, "a box has the class {}", at(i, 5));
    return {static_cast<int64_t>(at(i, 5)), at(i, 4), {at(i, 0), at(i, 1), at(i, 2), at(i, 3)}};
  }

  Box best_of(int64_t i) const {
    int64_t best = first_class();
    for (int64_t field = best + 1; field < fields_; ++field) best = at(i, field) > at(i, best) ? field : best;
    const float across = at(i, 2) / 2;
    const float down = at(i, 3) / 2;
    return {best - first_class(),
            at(i, best) * (layout_ == BoxLayout::Yolo5 ? at(i, 4) : 1),
            {at(i, 0) - across, at(i, 1) - down, at(i, 0) + across, at(i, 1) + down}};
  }

  const float* values_;
  BoxLayout layout_;
  int64_t count_;
  int64_t fields_;
};

// Whether a YOLO with this many candidates in each cell of its grids has `count` for the frame.
bool fills_grids(int64_t count, int64_t in_a_cell, const std::optional<Placement>& placement) {
  int64_t cells = 0;
  for (int64_t stride = 8; placement && stride <= 64; stride *= 2) {
    cells +=
        (placement->across.framed + stride - 1) / stride * ((placement->down.framed + stride - 1) / stride);
    if (stride >= 32 && cells * in_a_cell == count) return true;
  }
  return false;
}

// Each test in turn narrows the layouts, unless it would leave none.
Candidates choose_layout(const Tensor& floats, int64_t classes, const std::optional<Placement>& placement,
                         const std::string& output) {
  using enum BoxLayout;
  std::vector<Candidates> left;
  for (const BoxLayout layout : {Yolo8, Yolo8Rows, Yolo5, List}) {
    const Candidates reading(floats, layout);
    // Version 5 has three candidates in a cell, and the later ones have one.
    const bool is_named = classes != 0 && reading.has_classes(classes);
    const bool has_grids =
        layout != Yolo8Rows || (classes == 0 ? fills_grids(reading.count(), 1, placement)
                                             : is_named && !fills_grids(reading.count(), 3, placement));
    // Any table of fractions would pass for a few candidates of very many classes.
    const bool has_many = layout == List || is_named || reading.count() > reading.fields();
    if (has_grids && has_many && reading.has_shape() && reading.is_plausible()) left.push_back(reading);
  }
  if (left.empty())
    fail(Fault::Usage, Cure{"box_layout"}, "{} does not hold boxes with scores from 0 to 1", output);
  const auto prefer = [&](const auto& test) {
    if (std::ranges::any_of(left, test)) std::erase_if(left, std::not_fn(test));
  };
  prefer([&](const Candidates& one) { return classes == 0 || one.has_classes(classes); });
  prefer([&](const Candidates& one) {
    return one.count() * one.count() >= 4 * floats.count() || one.count() == 0;
  });
  prefer([&](const Candidates& one) { return one.layout() == List && !one.scores_any_class(); });
  if (left.size() > 1)
    fail(Fault::Usage, Cure{"box_layout"}, "the layout of the boxes in {} is ambiguous", output);
  return left.front();
}

float overlap(const Box& one, const Box& other) {
  const auto &a = one.corners, &b = other.corners;
  const float shared = std::max(std::min(a[2], b[2]) - std::max(a[0], b[0]), 0.0F) *
                       std::max(std::min(a[3], b[3]) - std::max(a[1], b[1]), 0.0F);
  return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

void suppress(Boxes& sorted, double iou) {
  std::map<int64_t, Boxes> by_class;
  Boxes kept;
  for (const Box& box : sorted) {
    Boxes& rivals = by_class[box.index];
    if (std::ranges::any_of(rivals, [&](const Box& rival) { return overlap(box, rival) > iou; })) continue;
    rivals.push_back(box);
    kept.push_back(box);
  }
  sorted = std::move(kept);
}

bool is_list(const Tensor& list, int64_t count) {
  return list.kind() == Kind::Tensor && list.rank() != 0 && list.shape().back() == count &&
         list.count() == count;
}

// The one output of `count` elements that has one of `words` in its name, or else the one of the right kind.
const NamedTensor* find_list(const NamedTensors& outputs, int64_t count, const Strings& words,
                             const std::function<bool(const NamedTensor&)>& is_of_the_kind) {
  std::vector<const NamedTensor*> named;
  std::vector<const NamedTensor*> typed;
  for (const NamedTensor& output : outputs) {
    if (!is_list(output.tensor, count) || output.tensor.dtype() == DataType::String) continue;
    const auto is_in_name = [&](const std::string& word) {
      return lower_case(output.name).find(word) != std::string::npos;
    };
    if (std::ranges::any_of(words, is_in_name)) named.push_back(&output);
    if (is_of_the_kind(output)) typed.push_back(&output);
  }
  return named.size() == 1 ? named.front() : typed.size() == 1 ? typed.front() : nullptr;
}

// Integers, or else floats that are whole. A detector of one class may have no such output.
Ints find_classes(NamedTensors outputs, const NamedTensor& scores) {
  const int64_t count = scores.tensor.count();
  // The number of detections is a list of one too.
  std::erase_if(outputs, [&](const NamedTensor& output) {
    return output.name == scores.name || lower_case(output.name).starts_with("num");
  });
  const Strings words = {"label", "class", "cls"};
  const NamedTensor* found = find_list(
      outputs, count, words, [](const NamedTensor& list) { return is_integer(list.tensor.dtype()); });
  if (found == nullptr)
    found = find_list(outputs, count, words, [](const NamedTensor& list) {
      return std::ranges::all_of(values_as<float>(list.tensor), is_whole);
    });
  return found != nullptr ? values_as<int64_t>(found->tensor) : Ints(count);
}

// Separate outputs of boxes, scores and perhaps classes.
std::optional<Boxes> ready_lists(const NamedTensors& outputs, double least) {
  const auto has_corners = [](const NamedTensor& output) {
    const Tensor& list = output.tensor;
    return list.kind() == Kind::Tensor && list.rank() >= 2 && list.shape().back() == 4 &&
           list.count() == 4 * list.shape().end()[-2];
  };
  // Four scores in a batch of one look like a box, so the longest is taken.
  auto corners = outputs.end();
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    if (has_corners(*output) &&
        (corners == outputs.end() || output->tensor.count() > corners->tensor.count()))
      corners = output;
  }
  if (corners == outputs.end()) return std::nullopt;
  const int64_t count = corners->tensor.count() / 4;
  const NamedTensor* scores = find_list(outputs, count, {"score", "conf"}, [](const NamedTensor& list) {
    return is_float(list.tensor.dtype());
  });
  if (scores == nullptr) return std::nullopt;

  const std::vector<float> all = values_as<float>(corners->tensor);
  const std::vector<float> chances = values_as<float>(scores->tensor);
  const Ints indices = find_classes(outputs, *scores);
  const int x = corners->name.starts_with("detection_boxes") ? 1 : 0;  // TensorFlow's have y first
  Boxes boxes;
  for (int64_t i = 0; i < count; ++i) {
    const float* at = &all[4 * i];
    if (chances[i] > least)
      boxes.push_back({indices[i], chances[i], {at[x], at[1 - x], at[2 + x], at[3 - x]}});
  }
  return boxes;
}

Boxes decode_output(const NamedTensor& output, const BoxOptions& options, const Labels& labels,
                    const std::optional<Placement>& placement, bool& is_suppressed) {
  const Tensor& tensor = output.tensor;
  const std::string described = format("\"{}\" {}", output.name, tensor.type());
  const bool is_matrix = tensor.rank() == 2 || (tensor.rank() == 3 && tensor.shape()[0] == 1);
  if (tensor.kind() != Kind::Tensor || !is_float(tensor.dtype()) || !is_matrix)
    fail(Fault::Usage, "{} is not the output of a detector, for one picture", described);
  const Tensor floats =
      convert(tensor.aligned(), DataType::Float32).reshaped({tensor.shape().end() - 2, tensor.shape().end()});
  if (floats.count() == 0) return {};
  const int64_t classes = std::ssize(labels.names);
  const Candidates candidates = options.layout ? Candidates(floats, *options.layout)
                                               : choose_layout(floats, classes, placement, described);
  if (!candidates.has_shape())
    fail(Fault::Usage, Cure{"box_layout"}, "{} cannot have that layout", described);
  if (classes != 0 && !candidates.has_classes(classes)) {
    fail(Fault::Input, "{} holds {}, but {} has {} classes", labels.source, counted(classes, "label"),
         described, candidates.classes());
  }
  is_suppressed = candidates.layout() == BoxLayout::List;
  return candidates.above(options.score);
}

// Some exporters give fractions of the frame, which no box in pixels could be taken for.
void move_to_source(Boxes& boxes, const Placement& placement) {
  const bool are_fractions =
      std::ranges::all_of(boxes, [](const Box& box) { return std::ranges::max(box.corners) < 1.5F; });
  for (Box& box : boxes) {
    for (int corner = 0; corner < 4; ++corner) {
      const AxisPlacement& axis = corner % 2 == 0 ? placement.across : placement.down;
      const double position = axis.to_source(box.corners[corner] * (are_fractions ? axis.framed : 1));
      box.corners[corner] = static_cast<float>(std::clamp<double>(position, 0, axis.source));
    }
  }
}

void name_classes(Boxes& boxes, const Labels& labels) {
  if (labels.names.empty()) return;
  for (Box& box : boxes) {
    if (box.index < 0 || box.index >= std::ssize(labels.names)) {
      fail(Fault::Input, "{} holds {}, but a box has class {}", labels.source,
           counted(labels.names.size(), "label"), box.index);
    }
    box.label = labels.names[box.index];
  }
}

}  // namespace

Boxes find_boxes(const NamedTensors& outputs, const BoxOptions& options, const Labels& labels,
                 const std::optional<Placement>& placement) {
  if (outputs.empty()) return {};
  bool is_suppressed = true;
  const std::optional<Boxes> ready = options.layout ? std::nullopt : ready_lists(outputs, options.score);
  Boxes boxes = ready ? *ready : decode_output(outputs.front(), options, labels, placement, is_suppressed);
  // A list does not say how many classes there are.
  if (is_suppressed && labels.blank_line != 0) {
    fail(Fault::Input, "{}: line {} is blank, and may stand for a class; give it a name or remove it",
         labels.source, labels.blank_line);
  }
  std::erase_if(boxes, [](const Box& box) {
    return !std::ranges::all_of(box.corners, [](float corner) { return std::isfinite(corner); });
  });
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  if (!is_suppressed) suppress(boxes, options.iou);
  if (placement) move_to_source(boxes, *placement);
  name_classes(boxes, labels);
  return boxes;
}

}  // namespace onnxrun::toolkit
