#include <array>
#include <cstdio>
#include <cstdlib>
// libjpeg's headers need FILE and size_t, and one needs the other.
#include <jpeglib.h>
// (so they stay in this order)
#include <jerror.h>

#include "toolkit/picture/codecs.h"

namespace onnxrun::toolkit {
namespace {

// On x86-64 and aarch64 an exception passes through C frames as safely as the longjmp that libjpeg expects.
[[noreturn]] void throw_failure(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> reason{};
  codec->err->format_message(codec, reason.data());
  if (codec->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
  if (codec->is_decompressor == FALSE) fail(Fault::Run, "cannot make a JPEG: {}", reason.data());
  fail(Fault::Input, "is a damaged or unsupported JPEG: {}", reason.data());
}

// libjpeg would warn of lost data and paint the rest grey.
void refuse_lost_data(j_common_ptr codec, int level) {
  const int code = codec->err->msg_code;
  if (level >= 0) return;
  if (code == JWRN_JPEG_EOF) fail(Fault::Input, "is a JPEG that is cut short");
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) throw_failure(codec);
}

// Each scan of a progressive file costs a pass over the picture, for a few bytes.
void limit_scans(j_common_ptr codec) {
  constexpr int kMostScans = 100;
  if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > kMostScans) {
    fail(Fault::Input, "is a JPEG of more than {} scans", kMostScans);
  }
}

struct JpegDecoder : jpeg_decompress_struct {
  JpegDecoder() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = throw_failure;
    errors.emit_message = refuse_lost_data;
    jpeg_create_decompress(this);
    progress = &monitor;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(this); }

  jpeg_error_mgr errors{};
  jpeg_progress_mgr monitor{.progress_monitor = limit_scans};
};

struct Encoder : jpeg_compress_struct {
  Encoder() : jpeg_compress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = throw_failure;
    jpeg_create_compress(this);
    jpeg_mem_dest(this, &bytes, &size);
  }
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() {
    jpeg_destroy_compress(this);
    std::free(bytes);
  }

  jpeg_error_mgr errors{};
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
};

std::string_view find_exif(const JpegDecoder& decoder) {
  constexpr std::string_view kSignature("Exif\0\0", 6);
  for (const jpeg_marker_struct* marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kSignature)) return data.substr(kSignature.size());
  }
  return {};
}

// JPEG stores inks inverted, so that 255 is none.
void inks_to_rgb(const uint8_t* inks, uint8_t* rgb, int64_t width) {
  for (int64_t x = 0; x < width; ++x) {
    for (int c = 0; c < 3; ++c) rgb[3 * x + c] = (inks[4 * x + c] * inks[4 * x + 3] + 127) / 255;
  }
}

}  // namespace

DecodedPicture decode_jpeg(Bytes bytes, const PictureRequest& request) {
  JpegDecoder decoder;
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&decoder, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(&decoder, TRUE);

  const Size size{decoder.image_width, decoder.image_height};
  check_picture_size(size);
  constexpr int64_t kMostPixelsInAByte = 8 * 64;  // a block of 8x8 takes at least a bit
  if (size.width * size.height > kMostPixelsInAByte * std::ssize(bytes)) {
    fail(Fault::Input, "is a JPEG that is cut short: {} bytes cannot hold {}x{} pixels", bytes.size(),
         size.width, size.height);
  }
  check_picture_size(size, request.affordable_pixels);
  const bool has_inks = decoder.out_color_space == JCS_CMYK;
  if (!has_inks) decoder.out_color_space = JCS_RGB;
  jpeg_start_decompress(&decoder);

  DecodedPicture decoded{Picture(size, 3, DataType::UInt8), orientation_in(find_exif(decoder))};
  std::vector<uint8_t> inks(has_inks ? 4 * size.width : 0);
  for (int64_t y = 0; y < size.height; ++y) {
    uint8_t* row = has_inks ? inks.data() : decoded.picture.row(y);
    jpeg_read_scanlines(&decoder, &row, 1);
    if (has_inks) inks_to_rgb(inks.data(), decoded.picture.row(y), size.width);
  }
  return decoded;
}

void write_jpeg(OutputFile& file, const Picture& picture) {
  constexpr int kQuality = 95;
  Encoder encoder;
  encoder.image_width = picture.size().width;
  encoder.image_height = picture.size().height;
  encoder.input_components = picture.channels();
  encoder.in_color_space = picture.channels() == 1   ? JCS_GRAYSCALE
                           : picture.channels() == 3 ? JCS_RGB
                                                     : JCS_EXT_RGBX;
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, kQuality, TRUE);
  jpeg_start_compress(&encoder, TRUE);
  for (int64_t y = 0; y < picture.size().height; ++y) {
    uint8_t* row = picture.row(y);
    jpeg_write_scanlines(&encoder, &row, 1);
  }
  jpeg_finish_compress(&encoder);
  file.write({reinterpret_cast<const char*>(encoder.bytes), encoder.size});
}

}  // namespace onnxrun::toolkit
