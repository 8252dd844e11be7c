#include "toolkit/formats/npy.h"

using namespace onnxrun::toolkit;

#include "fuzz/fuzzer.h"

// Whatever can be read must survive being written and read again.
void onnxrun::fuzz(Bytes bytes) {
  const Tensor tensor = read_npy(bytes);
  const NpyParts parts = encode_npy(tensor);
  promise(read_npy(as_bytes(parts.header + std::string(parts.data()))) == tensor);
}
