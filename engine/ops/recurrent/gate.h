// The activation functions of recurrent cells.
#pragma once

#include <vector>

#include "ops/op.h"

namespace onnxrun {

struct GateFunction {
  enum class Kind {
    Sigmoid,
    Tanh,
    Relu,
    Affine,
    LeakyRelu,
    ThresholdedRelu,
    ScaledTanh,
    HardSigmoid,
    Elu,
    Softsign,
    Softplus,
  };

  Kind kind = Kind::Tanh;
  float alpha = 0;
  float beta = 0;

  void apply(float* values, int64_t count) const;
  void apply(double* values, int64_t count) const;
};

// Reads activations, activation_alpha and activation_beta: as many functions as `defaults` for each
// direction.
std::vector<GateFunction> read_gate_functions(OpContext& op, const Strings& defaults, int64_t directions);

}  // namespace onnxrun
