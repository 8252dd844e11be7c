// Sound files through libsndfile, resampled by soxr.
#pragma once

#include <memory>
#include <vector>

#include "core/system/mapped_file.h"

namespace onnxrun::toolkit {

inline constexpr int64_t kHighestRate = 768'000;

// WAV or FLAC.
bool is_sound(Bytes bytes);

// Gives floats in [-1, 1], a piece at a time.
class SoundReader {
 public:
  // A `rate` of zero keeps the file's own.
  SoundReader(std::shared_ptr<const MappedFile> file, int64_t rate);
  ~SoundReader();

  int64_t rate() const;
  int64_t channels() const;

  // Interleaved. There are fewer than `frames` only at the end.
  std::vector<float> read(int64_t frames);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnxrun::toolkit
