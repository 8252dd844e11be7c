// Softmax(scale * Q K + mask) V in float32, on all threads, without the whole matrix of scores.
#pragma once

#include <cstddef>
#include <optional>

#include "core/shape.h"

namespace onnxrun::kernels {

// Q is [heads..., queries, depth], K is [heads..., depth, keys] and V is [heads..., keys, value_depth]. Each
// has a stride in floats for each of those axes, which is 0 where it is broadcast. Rows of Q and of the
// output are contiguous, K and V are contiguous one way or the other, and the mask's rows are contiguous or
// broadcast.
struct Attention {
  Shape heads;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  Ints q_strides;
  Ints k_strides;
  Ints v_strides;
  Ints mask_strides;
  Ints output_strides;
  float scale = 1;
  bool zero_masked_rows = false;  // a row whose scores are all -infinity gets weights of 0 rather than NaN
  bool zero_nan_rows = false;     // and so does any other row whose weights are NaN
  bool scales_first = false;      // the model scales before the product, which matters if that would overflow

  // With this the mask holds bools, and a score is replaced by `fill` where its bool is `hidden`.
  struct Selection {
    float fill;
    bool hidden;
  };
  std::optional<Selection> selection;

  float softcap = 0;          // if positive, a score becomes softcap * tanh(score / softcap) before the mask
  std::optional<Range> band;  // query i sees only the keys from i + begin up to i + end

  // One more score for each query, which takes its share of the weights and has no value.
  struct Sinks {
    const float* data = nullptr;
    Ints strides;  // as the mask's
  };
  Sinks sinks;
};

// Enough for the same problem with fewer keys too.
size_t scratch_bytes(const Attention& problem);

// `mask` may be null. Heads that share their keys and values, by strides of 0, meet them in one pass if there
// is one query.
void attend(const Attention& given, const float* q, const float* k, const float* v, const void* mask,
            float* output, std::byte* scratch);

}  // namespace onnxrun::kernels
