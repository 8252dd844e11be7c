// The activation of a fused node, as its attributes hold it.
#pragma once

#include "kernels/simd/activation.h"
#include "ops/op.h"

namespace onnxrun {

inline kernels::Activation read_activation(OpContext& op) {
  return {static_cast<kernels::Activation::Kind>(op.attribute<int64_t>("activation", 0)),
          op.attribute("activation_alpha", 0.0F), op.attribute("activation_beta", 0.0F)};
}

inline void write_activation(Attributes& attributes, const kernels::Activation& activation) {
  attributes.set("activation", static_cast<int64_t>(activation.kind));
  attributes.set("activation_alpha", activation.alpha);
  attributes.set("activation_beta", activation.beta);
}

}  // namespace onnxrun
