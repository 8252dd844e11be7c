// JPEG through libjpeg-turbo and PNG through libpng.
#pragma once

#include <functional>

#include "toolkit/formats/output_file.h"
#include "toolkit/picture/picture.h"

namespace onnxrun {

struct DecodedPicture {
  Picture picture;   // RGB, or RGBA if that was asked of a PNG
  std::string exif;  // a TIFF structure, or empty
};

DecodedPicture decode_jpeg(Bytes bytes, int64_t affordable_pixels);
DecodedPicture decode_png(Bytes bytes, bool with_alpha, int64_t affordable_pixels);

// Asks `fill` for one row of 8-bit RGB or RGBA at a time.
void write_png(OutputFile& file, Size size, int64_t channels,
               const std::function<void(int64_t y, uint8_t* row)>& fill);

}  // namespace onnxrun
