#include <tiffio.h>

#include "core/convert.h"
#include "core/log.h"
#include "toolkit/formats/cursor.h"
#include "toolkit/picture/codecs.h"
#include "toolkit/system/shared_library.h"

#define TIFF_CALL(name) LIBRARY_FUNCTION(TIFF_LIBRARY, name)

namespace onnxrun::toolkit {
namespace {

// The first page of a file.
class Page {
 public:
  Page(Bytes bytes, int64_t affordable_pixels) : cursor_(bytes), affordable_pixels_(affordable_pixels) {
    const std::shared_ptr<TIFFOpenOptions> options(TIFF_CALL(TIFFOpenOptionsAlloc)(),
                                                   TIFF_CALL(TIFFOpenOptionsFree));
    if (!options) throw std::bad_alloc();
    TIFF_CALL(TIFFOpenOptionsSetErrorHandlerExtR)(options.get(), keep_message, &reason_);
    TIFF_CALL(TIFFOpenOptionsSetWarningHandlerExtR)(options.get(), keep_message, nullptr);
    TIFF_CALL(TIFFOpenOptionsSetMaxSingleMemAlloc)(
        options.get(), std::clamp<int64_t>(affordable_pixels, 1 << 20, INT32_MAX));
    static constexpr auto cursor = [](thandle_t self) { return static_cast<Cursor*>(self); };
    TIFF* tiff = TIFF_CALL(TIFFClientOpenExt)(
        "TIFF", "rm", &cursor_,
        [](thandle_t self, void* target, tmsize_t size) -> tmsize_t {
          return cursor(self)->read(target, size);
        },
        [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; },
        [](thandle_t self, toff_t offset, int whence) -> toff_t {
          return cursor(self)->seek(offset, whence);
        },
        [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return cursor(self)->size(); }, nullptr,
        nullptr, options.get());
    if (tiff == nullptr) refuse();
    tiff_.reset(tiff, TIFF_CALL(TIFFClose));
    size_ = {field<uint32_t>(TIFFTAG_IMAGEWIDTH), field<uint32_t>(TIFFTAG_IMAGELENGTH)};
    check_picture_size(size_);
  }

  DecodedPicture decode() {
    if (TIFF_CALL(TIFFLastDirectory)(tiff_.get()) == 0)
      log(Severity::Notice, "of a TIFF with several pages, only the first is read");
    const int colours = field(TIFFTAG_PHOTOMETRIC);
    const DataType dtype = sample_type();
    const bool is_plain =
        (colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_RGB) && dtype != DataType::Undefined;
    const int orientation = field(TIFFTAG_ORIENTATION);
    return {is_plain ? read_samples(dtype) : read_colours(orientation), std::clamp(orientation, 1, 8)};
  }

 private:
  static int keep_message(TIFF*, void* reason, const char*, const char* pattern, va_list arguments) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), pattern, arguments);
    if (reason != nullptr) *static_cast<std::string*>(reason) = text.data();
    return 1;
  }

  [[noreturn]] void refuse() const { fail(Fault::Input, "is a damaged or unsupported TIFF: {}", reason_); }

  template <class T = uint16_t>
  T field(uint32_t tag) const {
    T value = 0;
    TIFF_CALL(TIFFGetFieldDefaulted)(tiff_.get(), tag, &value);
    return value;
  }

  DataType sample_type() const {
    const int kind = field(TIFFTAG_SAMPLEFORMAT);
    using enum DataType;
    for (const DataType dtype : {UInt8, UInt16, UInt32, Int8, Int16, Int32, Float16, Float32, Float64}) {
      const int own = is_float(dtype)            ? SAMPLEFORMAT_IEEEFP
                      : is_signed_integer(dtype) ? SAMPLEFORMAT_INT
                                                 : SAMPLEFORMAT_UINT;
      if (own == kind && bits_of(dtype) == field(TIFFTAG_BITSPERSAMPLE)) return dtype;
    }
    return Undefined;
  }

  // Palettes, inks, YCbCr and depths below a byte, as libtiff shows them.
  Picture read_colours(int orientation) const {
    check_picture_size(size_, affordable_pixels_ / 3);
    Picture picture(size_, 4, DataType::UInt8);
    if (TIFF_CALL(TIFFReadRGBAImageOriented)(tiff_.get(), size_.width, size_.height, picture.row<uint32_t>(0),
                                             orientation, 1) == 0)
      refuse();
    return picture;
  }

  // The file is in strips or tiles, each of all the channels or of one.
  Picture read_samples(DataType dtype) const {
    const int64_t channels = field(TIFFTAG_SAMPLESPERPIXEL);
    if (channels > 4) fail(Fault::Input, "is a TIFF of {} channels; save it as an .npy file", channels);
    const DataType depth = SampleTypes::has(dtype) ? dtype : DataType::Float32;
    check_picture_size(size_, affordable_pixels_ / (2 * size_of(dtype)));
    const bool is_tiled = TIFF_CALL(TIFFIsTiled)(tiff_.get()) != 0;
    const Size block =
        is_tiled ? Size{field<uint32_t>(TIFFTAG_TILEWIDTH), field<uint32_t>(TIFFTAG_TILELENGTH)}
                 : Size{size_.width, std::min<int64_t>(field<uint32_t>(TIFFTAG_ROWSPERSTRIP), size_.height)};
    check_picture_size(block, affordable_pixels_ / (2 * size_of(dtype)));
    const int64_t planes = field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? channels : 1;
    const auto read = is_tiled ? TIFF_CALL(TIFFReadEncodedTile) : TIFF_CALL(TIFFReadEncodedStrip);

    Picture picture(size_, channels, depth);
    Tensor stored = Tensor::uninitialized(dtype, {block.height, block.width, channels / planes});
    uint32_t index = 0;
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t top = 0; top < size_.height; top += block.height) {
        const int64_t rows = std::min(block.height, size_.height - top);
        for (int64_t left = 0; left < size_.width; left += block.width) {
          const int64_t needed = stored.bytes() / block.height * rows;
          if (read(tiff_.get(), index++, stored.mutable_data(), stored.bytes()) < needed) refuse();
          place(convert(stored, depth), {std::min(block.width, size_.width - left), rows}, left, top, plane,
                picture);
        }
      }
    }
    return picture;
  }

  static void place(const Tensor& block, Size used, int64_t left, int64_t top, int64_t plane,
                    Picture& picture) {
    const int64_t sample = size_of(picture.depth());
    const int64_t from = block.shape()[2] * sample;
    const int64_t to = picture.channels() * sample;
    for (int64_t y = 0; y < used.height; ++y) {
      const std::byte* source = block.data() + y * block.shape()[1] * from;
      uint8_t* target = picture.row(top + y) + left * to + plane * sample;
      if (from == to) std::memcpy(target, source, used.width * to);
      for (int64_t x = 0; from != to && x < used.width; ++x)
        std::memcpy(target + x * to, source + x * from, from);
    }
  }

  Cursor cursor_;
  int64_t affordable_pixels_;
  std::string reason_ = "it is cut short";
  std::shared_ptr<TIFF> tiff_;
  Size size_;
};

}  // namespace

DecodedPicture decode_tiff(Bytes bytes, const PictureRequest& request) {
  return Page(bytes, request.affordable_pixels).decode();
}

}  // namespace onnxrun::toolkit
