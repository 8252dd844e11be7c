// The entry point of a fuzzer. A refusal is a right answer; only a crash, a hang or a broken promise is a
// finding.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "io/mapped_file.h"

namespace onnxrun {

// Each fuzzer defines this.
void fuzz(Bytes bytes);

inline void promise(bool kept) {
  if (!kept) std::abort();
}

}  // namespace onnxrun

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    onnxrun::fuzz(std::as_bytes(std::span(data, size)));
  } catch (const onnxrun::Error& error) {
    onnxrun::promise(std::string_view(error.what()).find("internal error") == std::string_view::npos);
  }
  return 0;
}
