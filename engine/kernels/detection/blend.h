// Weighted sums over rectangles of pixels whose channels lie together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace onnxrun::kernels {

inline constexpr int64_t kBlendedChannels = 32;  // in each pixel

// The pixels under each bin along one axis. Bin i has those from starts[i] to starts[i + 1].
struct BinTaps {
  struct Tap {
    int64_t offset;  // in floats
    float weight;
  };

  std::vector<Tap> all;
  std::vector<size_t> starts;
};

// Writes a pixel for each bin, row after row.
void blend_bins(const float* pixels, const BinTaps& rows, const BinTaps& columns, float scale, float* sums);

}  // namespace onnxrun::kernels
