// Dropout passes its input on, unless it is told that it is training.
#include <random>

#include "ops/expansion.h"
#include "ops/random/draws.h"

namespace onnxrun {
namespace {

// True with the chance `1 - ratio`. A seed gives the numbers of NumPy's RandomState, as in ONNX's reference.
void dropout_mask(OpContext& op) {
  const double ratio = op.attribute<float>("ratio");
  const Seeds seeds =
      op.has_attribute("seed") ? Seeds(op.node(), op.attribute<int64_t>("seed")) : Seeds(op.node());
  op.output(DataType::Bool, op.shape(0));
  op.run("dropout mask", [=, count = op.count(0)](const Buffers& io) {
    std::mt19937 random(static_cast<uint32_t>(seeds.next()));
    for (bool& kept : std::span(io.out<bool>(), count)) {
      const uint64_t high = random() >> 5;
      const uint64_t low = random() >> 6;
      kept = static_cast<double>(high << 26 | low) * 0x1p-53 >= ratio;
    }
  });
}

double training_ratio(const OpContext& op) {
  if (!op.has_input(2) || op.double_scalar(2) == 0) return 0;
  const double ratio = op.has_input(1) ? op.double_scalar(1) : 0.5;
  require(ratio >= 0 && ratio < 1, "the ratio is {}, but must be at least 0 and below 1", ratio);
  return ratio;
}

void dropout(OpContext& op) {
  op.ignore("is_test");
  op.ignore("ratio");
  Attributes mask_attributes;
  if (op.has_attribute("seed")) mask_attributes.set("seed", op.attribute<int64_t>("seed"));
  const double ratio = training_ratio(op);
  const DataType dtype = op.dtype(0);

  Expansion e(op);
  if (ratio != 0) {
    mask_attributes.set("ratio", static_cast<float>(ratio));
    const ValueId mask = e("DropoutMask", {e.input(0)}, mask_attributes);
    const ValueId kept = e("Mul", {e.input(0), e.cast(mask, dtype)});
    return e.finish({e("Mul", {kept, e.scalar(1 / (1 - ratio), dtype)}), mask});
  }
  ValueId mask = kNoValue;
  if (op.wants_output(1)) {
    mask = e("Expand", {e.scalar(1, op.opset() < 10 ? dtype : DataType::Bool), e.ints(op.shape(0))});
  }
  e.finish({e("Identity", {e.input(0)}), mask});
}

const OperatorRows kRows{
    {"Dropout", 1, 3, dropout, 0, "Before opset 12 it always passes its input on."},
    {"DropoutMask", 1, 1, dropout_mask, Internal | Random},
};

}  // namespace
}  // namespace onnxrun
