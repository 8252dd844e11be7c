// A file's bytes, read from disk only when they are touched.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/system/storage.h"

namespace onnxrun {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

class MappedFile final : public Storage {
 public:
  // What cannot be mapped, such as a pipe, is read to its end.
  MappedFile(int descriptor, Fault fault);
  ~MappedFile() override;

  Bytes bytes() const { return bytes_; }

  // Drops the pages that lie wholly within the range.
  void evict(const std::byte* data, size_t size) const override;

 private:
  Bytes bytes_;
  bool mapped_ = false;
  std::string contents_;  // of a file that is not mapped
};

// Failures are blamed on `fault`. They give the cause, and leave naming the file to the caller.
std::shared_ptr<const MappedFile> map_file(const std::string& path, Fault fault);

}  // namespace onnxrun
