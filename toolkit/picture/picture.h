// Pictures in memory, and reading them from JPEG and PNG files.
#pragma once

#include "core/system/mapped_file.h"
#include "core/tensor.h"

namespace onnxrun {

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const Size&) const = default;
};

// Rows of interleaved grey, RGB or RGBA samples, of 8 or 16 bits.
struct Picture {
  Picture(Size size, int64_t channels, DataType depth);

  Size size() const { return {samples.shape()[1], samples.shape()[0]}; }
  int64_t channels() const { return samples.shape()[2]; }
  bool is_deep() const { return samples.dtype() == DataType::UInt16; }
  int64_t white() const { return is_deep() ? UINT16_MAX : UINT8_MAX; }

  template <class T = uint8_t>
  T* row(int64_t y) const {
    const auto* start = samples.data() + y * size().width * channels() * (is_deep() ? 2 : 1);
    return reinterpret_cast<T*>(const_cast<std::byte*>(start));
  }

  Tensor samples;  // [height, width, channels]
};

using SampleTypes = Types<uint8_t, uint16_t>;

// Fails beyond the limit on pixels, and beyond the `affordable` number that there is memory for.
void check_picture_size(Size size, int64_t affordable = INT64_MAX);

bool is_picture(Bytes bytes);

// Turned upright as its EXIF says, with 1, 3 or 4 channels. Alpha is dropped or made opaque as Pillow does.
Picture read_picture(Bytes bytes, int64_t channels, int64_t affordable_pixels = INT64_MAX);

}  // namespace onnxrun
