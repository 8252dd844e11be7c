// ONNX Runtime's activations and gates.
#include "ops/contrib/shorthand.h"

namespace onnxrun {
namespace {

template <bool kApproximates>
void gelu(OpContext& op) {
  Expansion e(op);
  const std::string form = kApproximates ? "tanh" : "none";
  e.finish({e("Gelu", {plus(e, e.input(0), e.input(1))}, {{"approximate", form}})});
}

void quick_gelu(OpContext& op) {
  Expansion e(op);
  e.finish({e("Swish", {e.input(0)}, {{"alpha", op.attribute("alpha", 1.702F)}})});
}

void scaled_silu(OpContext& op) {
  Expansion e(op);
  const ValueId alpha = e.scalar(op.attribute("alpha", 1.0F), op.dtype(0));
  const ValueId scale = op.has_input(1) ? e.cast(e.input(1), op.dtype(0)) : alpha;
  e.finish({e("Swish", {e("Mul", {e.input(0), scale})})});
}

void gated_add(OpContext& op) {
  Expansion e(op);
  e.finish({e("Add", {e.input(0), e("Mul", {e.input(1), e.input(2)})})});
}

void linear_attention_gate(OpContext& op) {
  enum Input : size_t { kA, kBias, kScale, kB };
  Expansion e(op);
  const ValueId decay = e("Mul", {e("Softplus", {e("Add", {e.input(kA), e.input(kBias)})}), e.input(kScale)});
  e.finish({decay, op.wants_output(1) ? e("Sigmoid", {e.input(kB)}) : kNoValue});
}

const OperatorRows kRows{
    {"com.microsoft.Gelu", 1, 1, gelu<false>, WidensHalves},
    {"com.microsoft.BiasGelu", 1, 2, gelu<false>, WidensHalves},
    {"com.microsoft.FastGelu", 1, 2, gelu<true>, WidensHalves},
    {"com.microsoft.QuickGelu", 1, 1, quick_gelu, WidensHalves},
    {"com.microsoft.ScaledSiLU", 1, 2, scaled_silu, WidensHalves},
    {"com.microsoft.GatedAdd", 1, 3, gated_add, WidensHalves},
    {"com.microsoft.LinearAttentionGate", 1, 4, linear_attention_gate, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
