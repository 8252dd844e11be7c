#include "toolkit/picture/video.h"

#include <fcntl.h>

#include <array>
#include <cmath>
#include <map>

#include "core/log.h"
#include "toolkit/formats/text.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

constexpr int64_t kTicksInASecond = 90'000;  // as in MPEG, a multiple of the usual rates

const std::map<std::string, std::string> kWrittenFormats = {
    {".mp4", "mp4"}, {".mov", "mov"}, {".mkv", "matroska"}, {".webm", "webm"}};

Strings command_of(std::initializer_list<Strings> parts) {
  Strings command = {"ffmpeg", "-v", "error", "-nostdin"};
  for (const Strings& part : parts) command.insert(command.end(), part.begin(), part.end());
  return command;
}

// Without the prefix, a colon would name a protocol. A playlist under a video's name reaches no network.
Strings input_file(const std::string& path) { return {"-protocol_whitelist", "file", "-i", "file:" + path}; }

std::FILE* open_stream(const Descriptor& descriptor) {
  std::FILE* stream = fdopen(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0), "r");
  if (stream == nullptr) fail(Fault::Run, "cannot read from ffmpeg: {}", std::strerror(errno));
  return stream;
}

std::string next_line(std::FILE* stream) {
  std::array<char, 256> line{};
  return std::fgets(line.data(), line.size(), stream) != nullptr ? line.data() : "";
}

// The number that follows the first `mark`.
int64_t number_after(const std::string& line, std::string_view mark) {
  const size_t at = line.find(mark);
  return at == std::string::npos ? 0 : std::strtoll(line.c_str() + at + mark.size(), nullptr, 10);
}

std::string little_endian(uint64_t value, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

// Empty without ffprobe, which some installations of ffmpeg lack.
std::map<std::string, std::string> properties_of(const std::string& path) {
  std::map<std::string, std::string> properties;
  try {
    Pipe answer;
    Strings command = {"ffprobe",
                       "-v",
                       "error",
                       "-select_streams",
                       "V:0",
                       "-of",
                       "default",
                       "-show_entries",
                       "stream=width,height,sample_aspect_ratio,color_primaries,color_transfer"};
    std::ranges::copy(input_file(path), std::back_inserter(command));
    const Child ffprobe(command, {.output = answer.writing.get()});
    answer.writing.reset();
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lines(open_stream(answer.reading), std::fclose);
    for (std::string line; !(line = next_line(lines.get())).empty();) {
      if (const Strings sides = split(trimmed(line), '='); sides.size() == 2) properties[sides[0]] = sides[1];
    }
  } catch (const Error& error) {
    log(Severity::Warning, format("keeping a video's colour tags {}", error.what()));
  }
  return properties;
}

// Filters that mark frames as the source's are. Reading them as RGB changed neither their gamut nor their
// curve.
std::string tags_from(const std::string& source, Size size) {
  std::map<std::string, std::string> properties = properties_of(source);
  std::string filters = "setparams=colorspace=bt709";
  if (const std::string& gamut = properties["color_primaries"];
      contains({"bt709", "bt2020", "smpte432", "smpte170m", "bt470bg"}, gamut))
    filters += ":color_primaries=" + gamut;
  if (const std::string& curve = properties["color_transfer"];
      contains({"bt709", "arib-std-b67", "smpte2084", "iec61966-2-1", "smpte170m", "bt2020-10"}, curve))
    filters += ":color_trc=" + curve;

  // Pixels that are not square stay so in frames of the same proportions, which may have been turned upright.
  const int64_t width = number_after(properties["width"], "");
  const int64_t height = number_after(properties["height"], "");
  const int64_t across = number_after(properties["sample_aspect_ratio"], "");
  const int64_t down = number_after(properties["sample_aspect_ratio"], ":");
  if (across <= 0 || down <= 0) return filters;
  if (size.width * height == size.height * width)
    return filters + format(",setsar={}/{}:max=65535", across, down);
  if (size.width * width == size.height * height)
    return filters + format(",setsar={}/{}:max=65535", down, across);
  return filters;
}

}  // namespace

bool is_video(const std::string& path) {
  static const Strings kOthers = {".avi",  ".m4v", ".mpg", ".mpeg", ".ts",  ".mts",
                                  ".m2ts", ".wmv", ".flv", ".ogv",  ".3gp", ".y4m"};
  return can_write_video(path) || contains(kOthers, extension_of(path));
}

bool can_write_video(const std::string& path) { return kWrittenFormats.contains(extension_of(path)); }

// The filters print each frame's time in microseconds, on two lines, before they pass it on.
VideoReader::VideoReader(const std::string& path, int64_t affordable_pixels)
    : path_(path), affordable_pixels_(affordable_pixels) {
  if (access(path.c_str(), R_OK) != 0) fail(Fault::Input, "{}", std::strerror(errno));
  const Pipe pictures;
  const Pipe times;
  const std::string filters = format(
      "settb=AVTB,metadata=add:key=seen:value=1,metadata=print:key=seen:direct=1:file={}", Child::kExtraFile);
  ffmpeg_.emplace(command_of({input_file(path),
                              {"-map", "0:V:0", "-vf", filters, "-fps_mode", "passthrough"},
                              {"-enc_time_base", "1:1000000", "-pix_fmt", "rgb24", "-c:v", "ppm"},
                              {"-f", "image2pipe", "-"}}),
                  Child::Files{.output = pictures.writing.get(), .extra = times.writing.get()});
  pictures_.reset(open_stream(pictures.reading));
  times_.reset(open_stream(times.reading));
}

std::optional<VideoFrame> VideoReader::next() {
  if (next_line(pictures_.get()).empty()) return finish(), std::nullopt;
  const std::string sides = next_line(pictures_.get());
  next_line(pictures_.get());
  const Size size{number_after(sides, ""), number_after(sides, " ")};
  check_picture_size(size, affordable_pixels_);
  Picture picture(size, 3, DataType::UInt8);
  if (std::fread(picture.row(0), picture.samples.bytes(), 1, pictures_.get()) != 1)
    return finish(), std::nullopt;
  const int64_t microseconds = number_after(next_line(times_.get()), "pts:");
  next_line(times_.get());
  return VideoFrame{picture, static_cast<double>(microseconds) / 1e6};
}

void VideoReader::finish() {
  const bool succeeded = ffmpeg_->wait();
  const std::string complaint = ffmpeg_->complaint();
  if (!succeeded && complaint.find("matches no streams") != std::string::npos)
    fail(Fault::Input, "holds no pictures; to use its sound, convert it to WAV or FLAC");
  if (!succeeded) fail(Fault::Input, "is not a video that ffmpeg can decode: {}", complaint);
  if (!complaint.empty())
    log(Severity::Warning, format("{} is damaged, and frames may be missing: {}", path_, complaint));
}

// The frames travel as PPM pictures in IVF, the plainest container that gives each a time.
void VideoWriter::start(const VideoFrame& first) {
  size_ = first.picture.size();
  first_tick_ = std::llround(first.time * kTicksInASecond);
  const std::string extension = extension_of(file_.path());
  const bool holds_same_sound = extension == ".mkv" || extension == extension_of(source_);
  // Players expect half-resolution colour, which needs even sides.
  const std::string filters =
      format("setpts=PTS+{},scale=out_color_matrix=bt709,format={},{}", first_tick_,
             (size_.width | size_.height) % 2 == 0 ? "yuv420p" : "yuv444p", tags_from(source_, size_));
  ffmpeg_.emplace(
      command_of({{"-f", "ivf", "-c:v", "ppm", "-i", "-"},
                  input_file(source_),
                  {"-map", "0:v", "-map", "1:a?", "-vf", filters, "-fps_mode", "passthrough"},
                  {"-enc_time_base:v", format("1:{}", kTicksInASecond), "-crf", "16"},
                  holds_same_sound ? Strings{"-c:a", "copy"} : Strings(),
                  {"-f", kWrittenFormats.at(extension), "-y", format("file:{}", Child::kExtraFile)}}),
      Child::Files{.input = pipe_.reading.get(), .extra = file_.descriptor()});
  pipe_.reading.reset();
  send("DKIF" + little_endian(0, 2) + little_endian(32, 2) + "PPM " + little_endian(size_.width, 2) +
       little_endian(size_.height, 2) + little_endian(kTicksInASecond, 4) + little_endian(1, 12));
}

void VideoWriter::add(const VideoFrame& frame) {
  if (!ffmpeg_) start(frame);
  if (frame.picture.size() != size_)
    fail(Fault::Run, "cannot write {}: its frames differ in size", file_.path());
  last_tick_ = std::max<int64_t>(std::llround(frame.time * kTicksInASecond) - first_tick_, last_tick_ + 1);
  const std::string heading = format("P6\n{} {}\n255\n", size_.width, size_.height);
  const Tensor& samples = frame.picture.samples;
  send(little_endian(heading.size() + samples.bytes(), 4) + little_endian(last_tick_, 8) + heading);
  send({samples.data<char>(), samples.bytes()});
}

void VideoWriter::send(std::string_view bytes) {
  try {
    write_all(pipe_.writing.get(), bytes, file_.path());
  } catch (const PipeClosed&) {
    await_ffmpeg();
    fail(Fault::Run, "cannot write {}: ffmpeg stopped early", file_.path());
  }
}

void VideoWriter::await_ffmpeg() {
  pipe_.writing.reset();
  if (!ffmpeg_->wait()) fail(Fault::Run, "ffmpeg cannot write {}: {}", file_.path(), ffmpeg_->complaint());
}

OutputFile VideoWriter::finish() {
  if (ffmpeg_) await_ffmpeg();
  return std::move(file_);
}

}  // namespace onnxrun::toolkit
