#include <png.h>

#include "toolkit/picture/codecs.h"

namespace onnxrun::toolkit {
namespace {

// On x86-64 and aarch64 an exception passes through C frames as safely as the longjmp that libpng expects.
[[noreturn]] void fail_to_decode(png_structp, const char* reason) {
  fail(Fault::Input, "is a damaged PNG: {}", reason);
}
[[noreturn]] void fail_to_encode(png_structp, const char* reason) {
  fail(Fault::Run, "cannot make a PNG: {}", reason);
}
void ignore_warning(png_structp, const char*) {}

struct Codec {
  Codec(png_structp created, void (*destroy_both)(png_structpp, png_infopp))
      : png(created), info(png_create_info_struct(png)), destroy(destroy_both) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { destroy(&png, &info); }

  png_structp png;
  png_infop info;
  void (*destroy)(png_structpp, png_infopp);
};

void take_bytes(png_structp png, png_bytep target, size_t size) {
  Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
  if (size > rest.size()) fail(Fault::Input, "is a PNG that is cut short");
  std::memcpy(target, rest.data(), size);
  rest = rest.subspan(size);
}

void put_bytes(png_structp png, png_bytep data, size_t size) {
  static_cast<OutputFile*>(png_get_io_ptr(png))->write({reinterpret_cast<const char*>(data), size});
}

}  // namespace

DecodedPicture decode_png(Bytes bytes, const PictureRequest& request) {
  const auto [with_alpha, affordable_pixels] = request;
  const Codec codec(png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_to_decode, ignore_warning),
                    [](png_structpp png, png_infopp info) { png_destroy_read_struct(png, info, nullptr); });
  png_structp png = codec.png;
  Bytes rest = bytes;
  png_set_read_fn(png, &rest, take_bytes);
  // Compressed text and profiles are of no use here, and may expand without bound.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER,
                              reinterpret_cast<png_const_bytep>("zTXt\0iTXt\0iCCP"), 3);
  png_read_info(png, codec.info);

  const Size size{png_get_image_width(png, codec.info), png_get_image_height(png, codec.info)};
  check_picture_size(size);
  constexpr size_t kGreatestDeflateRatio = 1032;
  if (png_get_rowbytes(png, codec.info) * size.height > kGreatestDeflateRatio * bytes.size()) {
    fail(Fault::Input, "is a PNG that is cut short: {} bytes cannot hold {}x{} pixels", bytes.size(),
         size.width, size.height);
  }
  check_picture_size(size, affordable_pixels);
  const DataType depth = png_get_bit_depth(png, codec.info) == 16 ? DataType::UInt16 : DataType::UInt8;
  png_set_expand(png);
  png_set_gray_to_rgb(png);
  png_set_swap(png);
  with_alpha ? png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER) : png_set_strip_alpha(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, codec.info);

  DecodedPicture decoded{Picture(size, with_alpha ? 4 : 3, depth)};
  if (png_get_rowbytes(png, codec.info) * size.height != decoded.picture.samples.bytes()) {
    fail_to_decode(png, "its rows are not of the size that it declares");
  }
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < size.height; ++y) png_read_row(png, decoded.picture.row(y), nullptr);
  }
  png_read_end(png, codec.info);
  png_bytep exif = nullptr;
  if (png_uint_32 length = 0; png_get_eXIf_1(png, codec.info, &length, &exif) != 0)
    decoded.orientation = orientation_in({reinterpret_cast<const char*>(exif), length});
  return decoded;
}

void write_png(OutputFile& file, const Picture& picture, const Palette* palette) {
  const Codec codec(png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_to_encode, ignore_warning),
                    png_destroy_write_struct);
  png_structp png = codec.png;
  png_set_write_fn(png, &file, put_bytes, [](png_structp) {});
  const int kind = palette != nullptr        ? PNG_COLOR_TYPE_PALETTE
                   : picture.channels() == 1 ? PNG_COLOR_TYPE_GRAY
                   : picture.channels() == 3 ? PNG_COLOR_TYPE_RGB
                                             : PNG_COLOR_TYPE_RGBA;
  png_set_IHDR(png, codec.info, picture.size().width, picture.size().height, 8, kind, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  if (palette != nullptr)
    png_set_PLTE(png, codec.info, reinterpret_cast<png_const_colorp>(palette), palette->size());
  png_set_compression_level(png, 2);  // the default level takes longer than most models do
  png_write_info(png, codec.info);
  for (int64_t y = 0; y < picture.size().height; ++y) png_write_row(png, picture.row(y));
  png_write_end(png, nullptr);
}

}  // namespace onnxrun::toolkit
