// ScaleFilters(weights, scales) multiplies each filter by its scale. Unlike Mul, it reads the weights where
// they lie in the model's file.
#include "core/system/threads.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

void scale_filters(OpContext& op) {
  const int64_t filters = op.count(1);
  op.output(op.type(0));
  op.reads_unaligned(0);
  op.run("scale_filters", [=, size = op.count(0) / filters](const Buffers& io) {
    const auto* source = reinterpret_cast<const UnalignedFloat*>(io.in(0));
    float* target = io.out<float>();
    parallel_ranges(filters, size, [&](int64_t begin, int64_t end) {
      for (int64_t filter = begin; filter < end; ++filter) {
        const float scale = io.in<float>(1)[filter];
        for (int64_t i = filter * size; i < (filter + 1) * size; ++i) target[i] = source[i] * scale;
      }
    });
  });
}

const OperatorRows kRows{{"ScaleFilters", 1, 2, scale_filters, Internal}};

}  // namespace
}  // namespace onnxrun
