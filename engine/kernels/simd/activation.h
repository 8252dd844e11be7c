// An elementwise function that a kernel applies to its results before storing them.
#pragma once

namespace onnxrun::kernels {

struct Activation {
  enum class Kind {
    None,
    Relu,
    LeakyRelu,    // x < 0 ? alpha * x : x
    Clip,         // to [alpha, beta]
    HardSigmoid,  // alpha * x + beta, clipped to [0, 1]
    HardSwish,
    Sigmoid,
    Swish,  // x * sigmoid(alpha * x)
    Tanh,
    Gelu,
    GeluTanh,
  };

  Kind kind = Kind::None;
  float alpha = 0;
  float beta = 0;

  bool operator==(const Activation&) const = default;
};

}  // namespace onnxrun::kernels
