// A file, recognised by its content, or a literal.
#pragma once

#include "core/system/mapped_file.h"
#include "core/tensor.h"
#include "onnxrun.h"

namespace onnxrun::toolkit {

// By the extension, as tables have no signature.
bool is_table(const std::string& path);

// Whether `text` is a value, and not the path of a file.
bool is_literal(const std::string& text);

// What a message calls it.
std::string describe_source(const std::string& path);

// Failures leave naming it to the caller.
class Source {
 public:
  enum class Format { Npy, Npz, Pb, Picture, Sound, Table, Video, Literal };

  explicit Source(const std::string& path);

  Format format() const { return format_; }
  const std::shared_ptr<const MappedFile>& file() const { return file_; }  // null for a literal

  // Of an npy, a pb or a literal. `port` tells which kind of value a pb holds.
  Tensor tensor(const Port& port) const;

 private:
  std::string path_;
  std::shared_ptr<const MappedFile> file_;
  Format format_ = Format::Literal;
};

}  // namespace onnxrun::toolkit
