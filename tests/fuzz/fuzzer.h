// The entry point of a fuzzer. A refusal is a right answer; only a crash, a hang or a broken promise is a
// finding.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "core/system/mapped_file.h"

namespace onnxrun {

// Each fuzzer defines this.
void fuzz(Bytes bytes);

inline void promise(bool kept) {
  if (!kept) std::abort();
}

}  // namespace onnxrun

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const onnxrun::Bytes bytes = std::as_bytes(std::span(data, size));
  try {
    onnxrun::fuzz(bytes);
  } catch (const onnxrun::Error& error) {
    // Messages quote the input, and libFuzzer soon learns any words that are looked for.
    const auto admits_a_bug = [](std::string_view text) { return text.find("internal error") != text.npos; };
    onnxrun::promise(!admits_a_bug(error.what()) || admits_a_bug(onnxrun::as_text(bytes)));
  }
  return 0;
}
