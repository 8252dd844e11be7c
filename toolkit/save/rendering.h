// A result as a picture, and a result laid on the source picture.
#pragma once

#include "toolkit/feed/inputs.h"
#include "toolkit/measure/boxes.h"

namespace onnxrun::toolkit {

// How a map is shown: from its least value to its greatest, at its own scale, or by its greatest channel.
enum class PictureStyle { Heat, Grey, Classes };

struct PictureOptions {
  std::optional<PictureStyle> style;  // by default colours for three or four channels, and heat for one
  bool overlay = false;               // lays heat, classes or boxes over the input picture
  bool source_size = false;           // undoes the framing
};

// What a run gave, and what it was given.
struct Results {
  NamedTensors values;
  std::optional<SourcePicture> picture;
  std::optional<Boxes> boxes;
};

struct Rendering {
  Picture rgb() const;

  Picture picture;  // of 8 bits
  bool holds_classes = false;
};

// Both of these need the results' picture for an overlay and for the source's size.
Rendering render(const Results& results, const std::string& name, const PictureOptions& options,
                 const FeedOptions& feed);

// The value as it is saved in an array: at the source's size if the options ask for that and it is a map.
Tensor value_to_save(const Results& results, const std::string& name, const PictureOptions& options,
                     const FeedOptions& feed);

}  // namespace onnxrun::toolkit
