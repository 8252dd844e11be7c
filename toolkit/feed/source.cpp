#include "toolkit/feed/source.h"

#include <unistd.h>

#include "toolkit/formats/lists.h"
#include "toolkit/formats/npy.h"
#include "toolkit/formats/npz.h"
#include "toolkit/formats/pb.h"
#include "toolkit/formats/sound.h"
#include "toolkit/picture/video.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

Source::Format recognise(Bytes bytes, const std::string& path) {
  if (is_npy(bytes)) return Source::Format::Npy;
  if (is_npz(bytes)) return Source::Format::Npz;
  if (is_picture(bytes) && !(is_table(path) && as_text(bytes).starts_with('P')))
    return Source::Format::Picture;
  if (is_sound(bytes)) return Source::Format::Sound;
  if (extension_of(path) == ".pb") return Source::Format::Pb;  // it has no signature
  const std::string_view text = as_text(bytes);
  if (text.empty()) fail(Fault::Input, "is empty");
  if (text.starts_with("version https://git-lfs"))
    fail(Fault::Input, "is a Git LFS pointer; run `git lfs pull`");
  if (text.starts_with('\x80'))
    fail(Fault::Input, "is a pickle, which is never loaded; save the array with numpy.save");
  const bool is_piped = path == "-" || path == "/dev/stdin" || path.starts_with("/dev/fd/");
  if (is_table(path) || extension_of(path) == ".txt" ||
      (is_piped && text.find('\0') == std::string_view::npos))
    return Source::Format::Table;
  if (is_video(path)) return Source::Format::Video;
  fail(Fault::Input, "is not an npy, npz, pb, JPEG, PNG, WebP, TIFF, BMP, PPM, WAV, FLAC, CSV or video file");
}

}  // namespace

bool is_table(const std::string& path) { return contains({".csv", ".tsv", ".tab"}, extension_of(path)); }

bool is_literal(const std::string& text) { return looks_like_literal(text) && !exists(text); }

std::string describe_source(const std::string& path) {
  constexpr size_t kLongestPath = 4096;
  return path == "-" ? "standard input" : path.size() > kLongestPath ? format("{:.200}...", path) : path;
}

Source::Source(const std::string& path) : path_(path) {
  if (is_literal(path)) return;
  file_ =
      path == "-" ? std::make_shared<MappedFile>(STDIN_FILENO, Fault::Input) : map_file(path, Fault::Input);
  format_ = recognise(file_->bytes(), path);
}

Tensor Source::tensor(const Port& port) const {
  if (format_ == Format::Literal) return parse_literal(path_);
  if (format_ == Format::Npy) return read_npy(file_->bytes(), file_);
  if (format_ != Format::Pb) fail(Fault::Input, "is not an npy or pb file");
  return read_pb(file_->bytes(), form_of(port));
}

}  // namespace onnxrun::toolkit
