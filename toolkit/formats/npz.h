// NumPy's .npz files: zip archives of .npy files.
#pragma once

#include <functional>

#include "core/system/mapped_file.h"
#include "core/tensor.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::toolkit {

bool is_npz(Bytes bytes);

// Sees an array's name, type and size in bytes before it is unpacked, and may skip it or fail.
using NpzFilter = std::function<bool(const std::string& name, const TensorType& type, size_t bytes)>;

// If `bytes` lie in a `file`, its pages are released as they are read, so that an array is not held twice.
NamedTensors read_npz(Bytes bytes, const NpzFilter& wanted = nullptr, const MappedFile* file = nullptr);

// Uncompressed, and the same bytes every time.
void write_npz(OutputFile& file, const NamedTensors& arrays);

}  // namespace onnxrun::toolkit
