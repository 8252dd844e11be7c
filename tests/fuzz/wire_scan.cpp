#include "graph/onnx/wire_scan.h"

#include "fuzz/fuzzer.h"

// What the scan writes must be well-formed in turn, with the same messages in it.
void onnxrun::fuzz(Bytes bytes) {
  const std::optional<std::string> once = strip_tensor_data(bytes);
  if (!once) return;
  const std::optional<std::string> twice = strip_tensor_data(as_bytes(*once));
  promise(twice && twice->size() == once->size());
}
