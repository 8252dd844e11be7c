#include "toolkit/picture/image_decoder.h"

#include <utility>

#include "core/array.h"
#include "toolkit/picture/picture.h"

namespace onnxrun::toolkit {
namespace {

std::string pixel_format(const std::vector<Array>& attributes) {
  std::string chosen = "RGB";
  for (const auto& [name, value] : to_tensors(attributes)) {
    require(name == "pixel_format", "the attribute \"{}\" is unknown", name);
    require(value.type() == TensorType{DataType::String}, "pixel_format must be a string, but is {}",
            value.type());
    chosen = value.data<Text>()->view();
  }
  require(chosen == "RGB" || chosen == "BGR" || chosen == "Grayscale",
          "pixel_format is \"{}\", but must be RGB, BGR or Grayscale", chosen);
  return chosen;
}

std::vector<Array> decode_image(const std::vector<Array>& inputs, const std::vector<Array>& attributes) {
  const std::string pixels = pixel_format(attributes);
  require(inputs.size() == 1, "the node has {} inputs, but the operator takes 1", inputs.size());
  const Tensor file = to_tensor(inputs[0]);
  require(file.kind() == Kind::Tensor && file.dtype() == DataType::UInt8,
          "the input must be the bytes of a file, as uint8, but is {}", file.type());
  const Bytes bytes(file.data(), file.bytes());
  if (!is_picture(bytes))
    fail(Fault::Input,
         "the picture's format is unsupported: it is not JPEG, PNG, WebP, TIFF, BMP, PPM or PGM");

  const Picture picture = narrowed(read_picture(bytes, pixels == "Grayscale" ? 1 : 3));
  if (pixels == "BGR") {
    uint8_t* samples = picture.row(0);
    for (int64_t at = 0, end = picture.samples.count(); at < end; at += 3)
      std::swap(samples[at], samples[at + 2]);
  }
  return {to_array(picture.samples)};
}

}  // namespace

void register_image_decoder() { register_operator("", "ImageDecoder", decode_image); }

}  // namespace onnxrun::toolkit
