// Pictures in memory, and reading them from files.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/system/mapped_file.h"
#include "core/tensor.h"

namespace onnxrun::toolkit {

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const Size&) const = default;
};

// Rows of interleaved grey, RGB or RGBA samples, of 8 or 16 bits, or floats.
struct Picture {
  Picture(Size size, int64_t channels, DataType depth);

  Size size() const { return {samples.shape()[1], samples.shape()[0]}; }
  int64_t channels() const { return samples.shape()[2]; }
  DataType depth() const { return samples.dtype(); }

  template <class T = uint8_t>
  T* row(int64_t y) const {
    const auto* start = samples.data() + y * size().width * channels() * size_of(depth());
    return reinterpret_cast<T*>(const_cast<std::byte*>(start));
  }

  Tensor samples;  // [height, width, channels]
};

using SampleTypes = Types<uint8_t, uint16_t, float>;

template <class Sample>
inline constexpr Sample kWhite = std::is_integral_v<Sample> ? static_cast<Sample>(-1) : 1;

// Fails beyond the limit on pixels, and beyond the `affordable` number that there is memory for.
void check_picture_size(Size size, int64_t affordable = INT64_MAX);

// JPEG, PNG, WebP, TIFF, BMP, PPM or PGM.
bool is_picture(Bytes bytes);

// Alpha is dropped or made opaque, and colour made grey, as Pillow does.
Picture with_channels(const Picture& picture, int64_t channels);

// The 8-bit sample for a brightness from 0 to 1.
inline uint8_t level_of(double brightness) {
  return brightness > 0 ? static_cast<uint8_t>(std::nearbyint(std::min(brightness, 1.0) * 255)) : 0;
}

// With samples of 8 bits.
Picture narrowed(const Picture& picture);

// Turned upright as its EXIF says, with 1, 3 or 4 channels.
Picture read_picture(Bytes bytes, int64_t channels, int64_t affordable_pixels = INT64_MAX);

}  // namespace onnxrun::toolkit
