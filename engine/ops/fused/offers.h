// What products and convolutions have in common in their offers to the rewrites.
#pragma once

#include "ops/parameters.h"

namespace onnxrun {

// The layout rule of an operator that works along the last axis, and is alike along all others.
inline std::optional<Relaid> keeping_last_axis(const Ints& layout) {
  return layout.back() == std::ssize(layout) - 1 ? std::optional(Relaid()) : std::nullopt;
}

// For activation(product + bias + residual), with the activation among the parameters: the parts that are
// not there yet, and that no later one is in the way of.
template <class T>
Epilogue open_epilogue(const OpContext& op, const T& parameters, size_t bias,
                       std::optional<size_t> residual) {
  if (parameters.activation != Activation() || !op.shapes_only()) return {};
  Epilogue epilogue{.with_activation = [parameters](const Activation& activation) {
    T activated = parameters;
    activated.activation = activation;
    return Parameters::of(std::move(activated));
  }};
  if (residual && op.has_input(*residual)) return epilogue;
  epilogue.residual_input = residual;
  if (!op.has_input(bias)) epilogue.bias_input = bias;
  return epilogue;
}

}  // namespace onnxrun
