// Video, a frame at a time, through the program ffmpeg.
#pragma once

#include <cstdio>
#include <optional>

#include "toolkit/picture/picture.h"
#include "toolkit/system/child.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::toolkit {

// These go by the extension.
bool is_video(const std::string& path);
bool can_write_video(const std::string& path);

struct VideoFrame {
  Picture picture;  // RGB, and upright
  double time;      // in seconds from the start of the file
};

class VideoReader {
 public:
  VideoReader(const std::string& path, int64_t affordable_pixels);

  std::optional<VideoFrame> next();

 private:
  using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  void finish();

  std::string path_;
  int64_t affordable_pixels_;
  Stream pictures_{nullptr, std::fclose};
  Stream times_{nullptr, std::fclose};
  std::optional<Child> ffmpeg_;
};

// Makes a video with the sound of `source`. Its frames are RGB, and all of one size.
class VideoWriter {
 public:
  VideoWriter(const std::string& path, std::string source) : file_(path), source_(std::move(source)) {}

  void add(const VideoFrame& frame);

  // Leaves the file for the caller to commit.
  OutputFile finish();

 private:
  void start(const VideoFrame& first);
  void send(std::string_view bytes);
  void await_ffmpeg();

  OutputFile file_;
  std::string source_;
  Pipe pipe_;
  std::optional<Child> ffmpeg_;
  Size size_;
  int64_t first_tick_ = 0;
  int64_t last_tick_ = -1;
};

}  // namespace onnxrun::toolkit
