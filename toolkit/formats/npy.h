// NumPy's .npy files, versions 1 to 3.
#pragma once

#include "core/system/mapped_file.h"
#include "core/tensor.h"

namespace onnxrun::toolkit {

struct NpyHeader {
  TensorType type;
  size_t data_offset = 0;
  size_t data_bytes = 0;
  size_t item_bytes = 0;
  char kind = 0;  // NumPy's letter
  bool big_endian = false;
  bool fortran_order = false;
};

inline constexpr size_t kLongestNpyHeader = 1 << 16;

bool is_npy(Bytes bytes);

// Needs no more than the first kLongestNpyHeader bytes of a file that has `file_size` in all.
NpyHeader read_npy_header(Bytes start, size_t file_size);

// Where it can, the result points into `bytes`, if there is a `storage` to keep them alive.
Tensor read_npy(Bytes bytes, std::shared_ptr<const Storage> storage = nullptr);

// The two parts of a file. A type that NumPy lacks is widened to one that it has.
struct NpyParts {
  std::string header;
  Tensor body;

  std::string_view data() const { return {body.data<char>(), body.bytes()}; }
};
NpyParts encode_npy(const Tensor& tensor);

}  // namespace onnxrun::toolkit
