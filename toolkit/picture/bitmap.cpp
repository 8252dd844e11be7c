#include <sys/mman.h>
#include <turbojpeg.h>
#undef tj3Init  // newer headers put a macro before the function that every version has
extern "C" tjhandle tj3Init(int type);

#include "core/limits.h"
#include "toolkit/picture/codecs.h"
#include "toolkit/system/descriptor.h"
#include "toolkit/system/shared_library.h"

#define TURBOJPEG_CALL(name) LIBRARY_FUNCTION(TURBOJPEG_LIBRARY, name)

namespace onnxrun::toolkit {
namespace {

// TurboJPEG reads the BMP headers of up to 40 bytes. The later ones add colour spaces, which are left out.
void copy_with_short_header(std::string_view file, int target) {
  constexpr uint32_t kStart = 14;
  constexpr uint32_t kShort = 40;
  constexpr uint32_t kWithMasks = 3;
  const auto field = [&](size_t at) {
    uint32_t value = 0;
    if (at + 4 <= file.size()) std::memcpy(&value, file.data() + at, 4);
    return value;
  };
  std::string header;
  if (const size_t size = field(kStart);
      file.starts_with("BM") && size > kShort && kStart + size <= file.size()) {
    header = file.substr(0, kStart + kShort);
    const auto set = [&](size_t at, uint32_t value) { std::memcpy(header.data() + at, &value, 4); };
    set(10, field(10) - (size - kShort));
    set(kStart, kShort);
    if (field(30) == kWithMasks && field(54) == 0xFF0000 && field(58) == 0xFF00 && field(62) == 0xFF)
      set(30, 0);
    file.remove_prefix(kStart + size);
  }
  for (const std::string_view part : {std::string_view(header), file})
    write_all(target, part, "a copy in memory");
}

// Whether a PPM's greatest value, which is its third number, needs two bytes.
bool is_deep(std::string_view file) {
  const std::string start(file.substr(0, 4096));
  const char* next = start.c_str() + 2;
  long number = 0;
  for (int count = 0; file.starts_with('P') && count < 3; ++count) {
    while (*(next += std::strspn(next, " \t\r\n")) == '#') next += std::strcspn(next, "\r\n");
    number = std::strtol(next, const_cast<char**>(&next), 10);
  }
  return number > UINT8_MAX;
}

}  // namespace

DecodedPicture decode_bitmap(Bytes bytes, const PictureRequest& request) {
  const Descriptor copy(memfd_create("picture", MFD_CLOEXEC));  // the library reads only files with names
  copy_with_short_header(as_text(bytes), copy.get());
  const std::string path = format("/proc/self/fd/{}", copy.get());

  const bool deep = is_deep(as_text(bytes));
  const std::shared_ptr<void> codec(TURBOJPEG_CALL(tj3Init)(TJINIT_COMPRESS), TURBOJPEG_CALL(tj3Destroy));
  if (!codec) throw std::bad_alloc();
  // Each pixel takes at least a byte of the file.
  const int64_t most =
      std::min({limits::kPixels, request.affordable_pixels / (deep ? 4 : 2), std::ssize(bytes)});
  TURBOJPEG_CALL(tj3Set)(codec.get(), TJPARAM_MAXPIXELS, std::max<int64_t>(most, 1));
  TURBOJPEG_CALL(tj3Set)(codec.get(), TJPARAM_PRECISION, deep ? 16 : 8);
  int width = 0;
  int height = 0;
  int layout = TJPF_RGB;
  const auto load = [&](auto function) -> void* {
    return function(codec.get(), path.c_str(), &width, 1, &height, &layout);
  };
  const std::shared_ptr<void> samples(
      deep ? load(TURBOJPEG_CALL(tj3LoadImage16)) : load(TURBOJPEG_CALL(tj3LoadImage8)),
      TURBOJPEG_CALL(tj3Free));
  if (!samples) {
    fail(Fault::Input, "is a damaged, unsupported or too large {}: {}",
         as_text(bytes).starts_with('B') ? "BMP" : "PPM", TURBOJPEG_CALL(tj3GetErrorStr)(codec.get()));
  }
  const Picture picture({width, height}, 3, deep ? DataType::UInt16 : DataType::UInt8);
  std::memcpy(picture.row(0), samples.get(), picture.samples.bytes());
  return {picture};
}

}  // namespace onnxrun::toolkit
