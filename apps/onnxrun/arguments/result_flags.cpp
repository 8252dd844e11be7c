#include "arguments/result_flags.h"

namespace onnxrun::cli {

std::vector<FlagGroup> ResultFlags::groups() {
  const auto boxes = [this]() -> BoxOptions& { return boxes_ ? *boxes_ : boxes_.emplace(); };
  const auto set_fraction = [boxes](double BoxOptions::* field) {
    return [boxes, field](const std::string& text) {
      const double value = boxes().*field = parse_number(text);
      if (value < 0 || value > 1) fail(Fault::Usage, "{} is not from 0 to 1", text);
    };
  };
  const auto set_layout = [boxes](const std::string& text) {
    choose(boxes().layout, {"yolov8", "yolov8t", "yolov5", "list"})(text);
  };
  return {
      {"Classes and values",
       {{"--top", "K", "The K highest classes of the first output", store(findings.top, 1, 1 << 20)},
        {"--labels", "FILE", "The names of the classes, one to a line", store(labels_path)},
        {"--values", "", "Print every value, and not only up to 16", turn_on(findings.all_values)}}},
      {"Detection",
       {{"--boxes", "", "Decode a detector's boxes, in the source picture's pixels", turn_on(wants_boxes_)},
        {"--score", "X", "Keep those above this (default 0.25)", set_fraction(&BoxOptions::score)},
        {"--iou", "X", "Drop those that overlap a better one by more (default 0.45)",
         set_fraction(&BoxOptions::iou)},
        {"--box-layout", "yolov8|yolov8t|yolov5|list", "[4+C, N], [N, 4+C], [N, 5+C] or [N, 6]",
         set_layout}}},
      {"Masks and maps",
       {{"--picture", "heat|grey|classes", "Stretched (default), at its own scale, or by its best channel",
         choose(pictures.style, {"heat", "grey", "classes"})},
        {"--source-size", "", "Undo resize, crop and letterbox", turn_on(pictures.source_size)},
        {"--overlay", "", "Lay heat, classes or boxes over the input picture", turn_on(pictures.overlay)}}}};
}

void ResultFlags::settle(const ModelInfo& model) {
  if (boxes_ && !wants_boxes_) fail(Fault::Usage, "--score, --iou and --box-layout need --boxes");
  if (pictures.overlay && pictures.style == PictureStyle::Grey)
    fail(Fault::Usage, "--overlay does not go with --picture grey");
  if (wants_boxes_) findings.boxes = boxes_.value_or(BoxOptions());
  if (wants_boxes_ && labels_path.empty()) findings.labels = labels_in(model);
  if (labels_path.empty()) return;
  findings.labels = read_labels(labels_path);
  if (findings.top == 0 && !wants_boxes_ && pictures.style != PictureStyle::Classes) findings.top = 5;
}

}  // namespace onnxrun::cli
