// The formats of pictures, each through its library.
#pragma once

#include <array>

#include "toolkit/picture/picture.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::toolkit {

struct PictureRequest {
  bool with_alpha = false;
  int64_t affordable_pixels = INT64_MAX;  // at three bytes each
};

struct DecodedPicture {
  Picture picture;      // grey, grey and alpha, RGB or RGBA
  int orientation = 1;  // from 1 to 8, as EXIF has it
};

// Of EXIF data, which has the structure of a TIFF.
int orientation_in(std::string_view tiff);

DecodedPicture decode_jpeg(Bytes bytes, const PictureRequest& request);
DecodedPicture decode_png(Bytes bytes, const PictureRequest& request);
DecodedPicture decode_webp(Bytes bytes, const PictureRequest& request);
DecodedPicture decode_tiff(Bytes bytes, const PictureRequest& request);
DecodedPicture decode_bitmap(Bytes bytes, const PictureRequest& request);  // BMP, PPM and PGM

using Palette = std::array<std::array<uint8_t, 3>, 256>;

// Of 8-bit samples. With a `palette`, the one channel holds indices into it.
void write_png(OutputFile& file, const Picture& picture, const Palette* palette = nullptr);
void write_jpeg(OutputFile& file, const Picture& picture);

}  // namespace onnxrun::toolkit
