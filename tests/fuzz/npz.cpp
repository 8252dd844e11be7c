#include "toolkit/formats/npz.h"

using namespace onnxrun::toolkit;

#include "fuzz/fuzzer.h"

void onnxrun::fuzz(Bytes bytes) {
  for (const NamedTensor& array : read_npz(bytes)) promise(array.tensor.clone() == array.tensor);
}
