#include "toolkit/save/provenance.h"

#include <algorithm>

#include "toolkit/feed/source.h"

namespace onnxrun::toolkit {
namespace {

template <class T>
int number_of(const std::optional<T>& choice) {
  return choice ? static_cast<int>(*choice) : -1;
}

template <class T>
std::string text_of(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text += format("{},", value);
  return text;
}

template <class T>
std::string text_of(const std::map<std::string, T>& values) {
  std::string text;
  for (const auto& [name, value] : values) text += format("{}={},", name, value);
  return text;
}

std::string text_of(const std::optional<Size>& size) {
  return size ? format("{}x{}", size->width, size->height) : "";
}

}  // namespace

Digest digest_of_model(const ModelInfo& model) {
  std::vector<Digest> digests = {digest_of_file(model.path).value_or(0)};
  for (const std::string& path : model.data_files) digests.push_back(digest_of_file(path).value_or(0));
  std::ranges::sort(digests);
  return digest_of(text_of(digests));
}

Digest digest_of_options(const Options& engine, const FeedOptions& feed, const FindingOptions& findings,
                         const PictureOptions& pictures) {
  const auto& [resize, shorter_side, crop, letterbox, filter] = feed.framing;
  const auto& [scale, mean, deviation, bgr] = feed.levels;
  const auto& [decimal, header, columns] = feed.table;
  const auto& [style, overlay, source_size] = pictures;
  Strings parts = {format("{} {} {}", static_cast<int>(engine.optimize), static_cast<int>(engine.precision),
                          number_of(feed.layout)),
                   format("{} {} {} {} {}", text_of(resize), shorter_side, text_of(crop), text_of(letterbox),
                          static_cast<int>(filter)),
                   format("{} {} {} {}", scale.value_or(0), text_of(mean), text_of(deviation), bgr),
                   format("{} {} {}", number_of(decimal), number_of(header), text_of(columns)),
                   format("{} {} {} {}", feed.rate, feed.chunk, feed.context, text_of(feed.carried)),
                   format("{} {} {}", number_of(style), overlay, source_size)};
  if (feed.random || !feed.carried.empty())
    parts.push_back(format("{} {} {}", feed.random, feed.seed, text_of(feed.dimensions)));
  if (const std::optional<BoxOptions>& boxes = findings.boxes; boxes && (overlay || source_size))
    parts.push_back(format("{} {} {} {}", number_of(boxes->layout), boxes->score, boxes->iou,
                           findings.labels.names.size()));
  return digest_of(join(parts, "\n"));
}

std::optional<Digest> digest_of_inputs(const Bindings& inputs) {
  Digest all = 0;
  for (const auto& [name, path] : inputs) {
    const std::optional<Digest> content = is_literal(path) ? digest_of(path) : digest_of_file(path);
    if (!content) return std::nullopt;
    all = digest_of(format("{}={:x}", name, *content), all);
  }
  return all;
}

}  // namespace onnxrun::toolkit
