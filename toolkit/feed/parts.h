// A file that gives many items: the frames of a video, or the chunks of sound or of a table.
#pragma once

#include <functional>
#include <variant>

#include "toolkit/feed/options.h"
#include "toolkit/feed/ports.h"

namespace onnxrun::toolkit {

struct Part {
  // A frame, sound as [samples, channels], or the inputs that some rows give.
  using Content = std::variant<std::monostate, Picture, Tensor, NamedTensors>;

  size_t binding = 0;  // the one that it stands in for
  int64_t index = 0;
  std::optional<double> time;  // in seconds; rows have none
  bool is_last = false;
  Content content;
};

// The first of `bindings` that is to be cut into parts.
std::optional<size_t> binding_to_cut(const Bindings& bindings, const FeedOptions& options);

// Holds one part beyond those that it has given, so memory does not grow with a video's or a sound's length.
class Parts {
 public:
  Parts(const ModelInfo& model, const Bindings& bindings, const FeedOptions& options);

  // Not to be called after the last part, or after a failure.
  Part next();

 private:
  size_t binding_;
  std::string name_;
  std::function<std::optional<Part>()> reader_;
  std::optional<Part> ahead_;
  std::exception_ptr failure_;
  int64_t count_ = 0;
};

}  // namespace onnxrun::toolkit
