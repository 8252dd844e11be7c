// Reading a model's inputs from files.
#pragma once

#include "arguments/bindings.h"
#include "arguments/input_options.h"
#include "toolkit/formats/npz.h"

namespace onnxrun::cli {

// A file, recognised by its content, or a literal. Failures leave naming it to the caller.
class Source {
 public:
  enum class Format { Npy, Npz, Pb, Picture, Literal };

  explicit Source(const std::string& path);

  Format format() const { return format_; }
  const std::shared_ptr<const MappedFile>& file() const { return file_; }

  // Of an npy, a pb or a literal. `port` tells which kind of value a pb holds.
  Tensor tensor(const Port& port) const;

 private:
  std::string path_;
  std::shared_ptr<const MappedFile> file_;
  Format format_ = Format::Literal;
};

struct Inputs {
  NamedTensors tensors;
  std::shared_ptr<const MappedFile> picture;  // the first among the files, for --overlay
};

// Gives every input that the model needs, or fails.
Inputs read_inputs(const Model& model, const Bindings& bindings, const InputOptions& options,
                   size_t memory_limit);

// Those that --input names.
inline Inputs read_inputs(const Model& model, const InputOptions& options, size_t memory_limit) {
  return read_inputs(model, bind_inputs(options.arguments, model), options, memory_limit);
}

}  // namespace onnxrun::cli
