// What a detector has found, from the usual forms of its outputs.
#pragma once

#include <array>

#include "toolkit/measure/labels.h"
#include "toolkit/picture/resample.h"

namespace onnxrun::toolkit {

struct Box {
  int64_t index = 0;  // of its class
  float score = 0;
  std::array<float, 4> corners{};  // left, top, right and bottom
  std::string label;               // empty if the classes have no names
};
using Boxes = std::vector<Box>;

// Of a detector with one output, for N candidates and C classes.
enum class BoxLayout {
  Yolo8,      // [4 + C, N]: centre, size and a score for each class
  Yolo8Rows,  // [N, 4 + C]
  Yolo5,      // [N, 5 + C]: with the chance of any object before the scores
  List        // [N, 6]: corners, score and class, already suppressed
};

struct BoxOptions {
  std::optional<BoxLayout> layout;
  double score = 0.25;  // a box must be above this
  double iou = 0.45;    // and overlap no better one of its class by more than this
};

// The best first, and in the source's pixels if there is a `placement`.
Boxes find_boxes(const NamedTensors& outputs, const BoxOptions& options, const Labels& labels,
                 const std::optional<Placement>& placement);

}  // namespace onnxrun::toolkit
