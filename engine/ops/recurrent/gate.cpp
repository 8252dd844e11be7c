#include "ops/recurrent/gate.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/elementwise/row_functions.h"

namespace onnxrun {
namespace {

struct Signature {
  const char* name;
  int parameters = 0;
  float alpha = 0;
  float beta = 0;
};

// In the order of GateFunction::Kind.
constexpr std::array<Signature, 11> kSignatures = {{
    {"Sigmoid"},
    {"Tanh"},
    {"Relu"},
    {"Affine", 2, 1, 0},
    {"LeakyRelu", 1, 0.01F},
    {"ThresholdedRelu", 1, 1},
    {"ScaledTanh", 2, 1, 1},
    {"HardSigmoid", 2, 0.2F, 0.5F},
    {"Elu", 1, 1},
    {"Softsign"},
    {"Softplus"},
}};

double evaluate(const GateFunction& function, double x) {
  using enum GateFunction::Kind;
  const auto [kind, alpha, beta] = function;
  switch (kind) {
    case Sigmoid:
      return 1 / (1 + std::exp(-x));
    case Tanh:
      return std::tanh(x);
    case Relu:
      return std::max(x, 0.0);
    case Affine:
      return alpha * x + beta;
    case LeakyRelu:
      return x < 0 ? alpha * x : x;
    case ThresholdedRelu:
      return x < alpha ? 0 : x;
    case ScaledTanh:
      return alpha * std::tanh(beta * x);
    case HardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Elu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case Softsign:
      return x / (1 + std::abs(x));
    case Softplus:
      break;
  }
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

}  // namespace

void GateFunction::apply(float* values, int64_t count) const {
  using Fast = kernels::Activation::Kind;
  if (kind == Kind::Sigmoid || kind == Kind::Tanh) {
    const kernels::RowSettings settings{.activation = {kind == Kind::Tanh ? Fast::Tanh : Fast::Sigmoid}};
    kernels::float32_row_function(kernels::Operation::Activate)({{values}, values, count, settings});
    return;
  }
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(evaluate(*this, values[i]));
}

void GateFunction::apply(double* values, int64_t count) const {
  for (int64_t i = 0; i < count; ++i) values[i] = evaluate(*this, values[i]);
}

std::vector<GateFunction> read_gate_functions(OpContext& op, const Strings& defaults, int64_t directions) {
  const Strings names = op.attribute("activations", defaults);
  const auto alphas = op.attribute<std::vector<float>>("activation_alpha", {});
  const auto betas = op.attribute<std::vector<float>>("activation_beta", {});
  require(names.size() == defaults.size() || names.size() == 2 * defaults.size(),
          "there must be {} activations for each direction, but there are {}", defaults.size(), names.size());

  std::vector<GateFunction> functions;
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  for (const std::string& name : names) {
    const auto* found = std::ranges::find_if(
        kSignatures, [&](const Signature& known) { return strcasecmp(known.name, name.c_str()) == 0; });
    require(found != kSignatures.end(), "the activation \"{}\" is unknown", name);
    functions.push_back({static_cast<GateFunction::Kind>(found - kSignatures.begin()),
                         found->parameters > 0 && alpha != alphas.end() ? *alpha++ : found->alpha,
                         found->parameters > 1 && beta != betas.end() ? *beta++ : found->beta});
  }
  while (functions.size() < directions * defaults.size()) {
    functions.push_back(functions[functions.size() - defaults.size()]);
  }
  return functions;
}

}  // namespace onnxrun
