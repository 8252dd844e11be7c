#include <webp/decode.h>
#include <webp/demux.h>

#include "core/log.h"
#include "toolkit/picture/codecs.h"
#include "toolkit/system/shared_library.h"

#define WEBP_CALL(name) LIBRARY_FUNCTION(WEBPDEMUX_LIBRARY, name)

namespace onnxrun::toolkit {
namespace {

[[noreturn]] void refuse() { fail(Fault::Input, "is a damaged or cut short WebP"); }

int orientation_of(const WebPDemuxer* parts) {
  constexpr std::string_view kSignature("Exif\0\0", 6);
  WebPChunkIterator found{};
  if (WEBP_CALL(WebPDemuxGetChunk)(parts, "EXIF", 1, &found) == 0) return 1;
  const std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  return orientation_in(exif.substr(exif.starts_with(kSignature) ? kSignature.size() : 0));
}

}  // namespace

DecodedPicture decode_webp(Bytes bytes, const PictureRequest& request) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::shared_ptr<WebPDemuxer> parts(
      WEBP_CALL(WebPDemuxInternal)(&data, 0, nullptr, WEBP_DEMUX_ABI_VERSION), WEBP_CALL(WebPDemuxDelete));
  WebPIterator first{};
  if (!parts || WEBP_CALL(WebPDemuxGetFrame)(parts.get(), 1, &first) == 0) refuse();
  if (first.num_frames > 1) log(Severity::Notice, "of an animated WebP, only the first frame is read");

  const Size size{first.width, first.height};
  check_picture_size(size, request.affordable_pixels / 2);  // the lossless decoder keeps a copy
  const Picture picture(size, request.with_alpha ? 4 : 3, DataType::UInt8);
  const auto decode = request.with_alpha ? WEBP_CALL(WebPDecodeRGBAInto) : WEBP_CALL(WebPDecodeRGBInto);
  if (decode(first.fragment.bytes, first.fragment.size, picture.row(0), picture.samples.bytes(),
             size.width * picture.channels()) == nullptr)
    refuse();
  return {picture, orientation_of(parts.get())};
}

}  // namespace onnxrun::toolkit
