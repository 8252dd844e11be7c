// Bytes in memory, for the libraries that want to read and seek.
#pragma once

#include <algorithm>
#include <cstdio>

#include "core/system/mapped_file.h"

namespace onnxrun::toolkit {

class Cursor {
 public:
  explicit Cursor(Bytes bytes) : bytes_(bytes) {}

  int64_t size() const { return std::ssize(bytes_); }
  int64_t position() const { return position_; }

  int64_t seek(int64_t offset, int whence) {
    const int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : size();
    return position_ = origin + std::clamp(offset, -origin, size() - origin);
  }

  int64_t read(void* target, int64_t wanted) {
    const int64_t count = std::clamp<int64_t>(wanted, 0, size() - position_);
    std::copy_n(bytes_.data() + position_, count, static_cast<std::byte*>(target));
    position_ += count;
    return count;
  }

 private:
  Bytes bytes_;
  int64_t position_ = 0;
};

}  // namespace onnxrun::toolkit
