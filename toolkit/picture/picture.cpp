#include "toolkit/picture/picture.h"

#include <algorithm>

#include "core/limits.h"
#include "toolkit/picture/codecs.h"

namespace onnxrun::toolkit {
namespace {

using Decoder = DecodedPicture (*)(Bytes, const PictureRequest&);

Decoder decoder_for(Bytes bytes) {
  using namespace std::string_view_literals;
  const std::string_view text = as_text(bytes).substr(0, 32);
  const auto has = [&](size_t at, std::string_view mark) {
    return text.size() >= at && text.substr(at).starts_with(mark);
  };
  if (has(0, "\xFF\xD8\xFF")) return decode_jpeg;
  if (has(0, "\x89PNG\r\n\x1A\n")) return decode_png;
  if (has(0, "RIFF") && has(8, "WEBP")) return decode_webp;
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv)) return decode_tiff;
  const bool is_bmp = has(0, "BM") && has(15, "\0\0\0"sv);
  const bool is_ppm = has(0, "P") && text.find_first_of("2356") == 1 && text.find_first_of(" \t\r\n") == 2;
  return is_bmp || is_ppm ? decode_bitmap : nullptr;
}

Picture turn_upright(const Picture& stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [width, height] = stored.size();
  const Size size = transposed ? Size{height, width} : stored.size();
  Picture upright(size, stored.channels(), stored.samples.dtype());

  const int64_t pixel = stored.channels() * size_of(stored.samples.dtype());
  const uint8_t* origin = stored.row(from_bottom ? height - 1 : 0) + (from_right ? width - 1 : 0) * pixel;
  int64_t across = from_right ? -pixel : pixel;
  int64_t down = (from_bottom ? -pixel : pixel) * width;
  if (transposed) std::swap(across, down);
  constexpr int64_t kStrip = 256;  // the rows that a strip reads stay in cache
  for (int64_t left = 0; left < size.width; left += kStrip) {
    for (int64_t y = 0; y < size.height; ++y) {
      uint8_t* row = upright.row(y);
      for (int64_t x = left; x < std::min(left + kStrip, size.width); ++x) {
        const uint8_t* source = origin + y * down + x * across;
        pixel == 3 ? std::memcpy(row + x * 3, source, 3) : std::memcpy(row + x * pixel, source, pixel);
      }
    }
  }
  return upright;
}

// By the weights of ITU-R 601.
template <class T>
T grey_of(const T* rgb) {
  if constexpr (std::is_integral_v<T>) {
    return (19595U * rgb[0] + 38470U * rgb[1] + 7471U * rgb[2] + 0x8000) >> 16;
  } else {
    return 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
  }
}

Tensor allocate_samples(Size size, int64_t channels, DataType depth) {
  check_picture_size(size);
  return Tensor::uninitialized(depth, {size.height, size.width, channels});
}

}  // namespace

Picture::Picture(Size size, int64_t channels, DataType depth)
    : samples(allocate_samples(size, channels, depth)) {}

void check_picture_size(Size size, int64_t affordable) {
  if (size.width < 1 || size.height < 1 || size.width > limits::kPixels / size.height) {
    fail(Fault::Input, "a picture of {}x{} is beyond the limit of {} pixels", size.width, size.height,
         limits::kPixels);
  }
  if (size.width * size.height > affordable) {
    fail(Fault::Run, Cure{"memory_limit"}, "a picture of {}x{} needs more memory than the limit allows",
         size.width, size.height);
  }
}

// As in every viewer, damaged EXIF data means upright.
int orientation_in(std::string_view tiff) {
  const auto number = [&](size_t at, size_t size) {
    size_t value = 0;
    for (size_t i = 0; i < size && at + size <= tiff.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(tiff[at + (tiff.starts_with("II") ? size - 1 - i : i)]);
    }
    return value;
  };
  constexpr size_t kOrientationTag = 0x0112;
  constexpr size_t kLongType = 4;
  const size_t directory = number(4, 4);
  for (size_t i = 0, count = number(directory, 2); i < count; ++i) {
    const size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != kOrientationTag) continue;
    const size_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? value : 1;
  }
  return 1;
}

bool is_picture(Bytes bytes) { return decoder_for(bytes) != nullptr; }

Picture with_channels(const Picture& picture, int64_t channels) {
  const int64_t given = picture.channels();
  if (given == channels) return picture;
  Picture result(picture.size(), channels, picture.depth());
  const int64_t pixels = picture.size().width * picture.size().height;
  SampleTypes::dispatch(picture.depth(), [&]<class T>() {
    const T* source = picture.row<T>(0);
    T* target = result.row<T>(0);
    for (int64_t i = 0; i < pixels; ++i, source += given, target += channels) {
      if (channels == 1) {
        *target = given < 3 ? *source : grey_of(source);
        continue;
      }
      for (int c = 0; c < 3; ++c) target[c] = source[given < 3 ? 0 : c];
      if (channels == 4) target[3] = given == 2 ? source[1] : kWhite<T>;
    }
  });
  return result;
}

Picture narrowed(const Picture& picture) {
  if (picture.depth() == DataType::UInt8) return picture;
  Picture result(picture.size(), picture.channels(), DataType::UInt8);
  if (picture.depth() == DataType::UInt16) {
    std::ranges::transform(picture.samples.values<uint16_t>(), result.row(0),
                           [](int sample) { return sample >> 8; });
  } else {
    std::ranges::transform(picture.samples.values<float>(), result.row(0), level_of);
  }
  return result;
}

Picture read_picture(Bytes bytes, int64_t channels, int64_t affordable_pixels) {
  const Decoder decode = decoder_for(bytes);
  if (decode == nullptr) fail(Fault::Input, "is not a picture");
  const DecodedPicture decoded = decode(bytes, {channels == 4, affordable_pixels});
  return turn_upright(with_channels(decoded.picture, channels), decoded.orientation);
}

}  // namespace onnxrun::toolkit
