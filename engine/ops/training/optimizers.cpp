// One step of Adagrad, Adam or Momentum, of the ai.onnx.preview.training domain.
#include <array>
#include <cmath>

#include "core/convert.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

// One weight, its gradient, and what the optimiser remembers about it.
struct Parameter {
  double value;
  double gradient;
  std::array<double, 2> state;
};

// The inputs are the rate, the step, all weights, all gradients and `states` lists more; the outputs are the
// same lists without the gradients. `update(parameter, rate, step)` gets a regularised gradient.
template <class Update>
void optimize(OpContext& op, size_t states, Update update) {
  const double decay = op.attribute("norm_coefficient", 0.0F);
  require(op.input_count() > 2 && (op.input_count() - 2) % (states + 2) == 0,
          "there must be {} inputs for each tensor, after the rate and the step", states + 2);
  require(op.count(0) == 1 && is_float(op.dtype(0)) && op.count(1) == 1 && op.dtype(1) == DataType::Int64,
          "the rate must be one float and the step one int64, but they are {} and {}", op.type(0),
          op.type(1));
  const size_t tensors = (op.input_count() - 2) / (states + 2);
  Ints counts;
  for (size_t i = 0; i < op.input_count() - 2; ++i) {
    const TensorType& weights = op.type(2 + i % tensors);
    require(op.type(2 + i) == weights, "input {} must be {}, but is {}", 2 + i, weights, op.type(2 + i));
    if (i < tensors) counts.push_back(weights.count());
    if (i < tensors * (states + 1)) op.output(weights);
  }
  op.run<Floats>(
      op.common_dtype(2), "optimizer step", [=, rate_type = op.dtype(0)]<class T>(const Buffers& io) {
        double rate = 0;
        convert(io.in(0), rate_type, &rate, DataType::Float64, 1);
        for (size_t tensor = 0; tensor < tensors; ++tensor) {
          const auto input = [&](size_t list) { return io.in<T>(2 + list * tensors + tensor); };
          for (int64_t i = 0; i < counts[tensor]; ++i) {
            Parameter parameter{input(0)[i], input(1)[i] + decay * input(0)[i], {}};
            for (size_t state = 0; state < states; ++state) parameter.state[state] = input(2 + state)[i];
            update(parameter, rate, static_cast<double>(*io.in<int64_t>(1)));
            for (size_t list = 0; list <= states; ++list) {
              T* output = io.out<T>(list * tensors + tensor);
              if (output != nullptr)
                output[i] = static_cast<T>(list == 0 ? parameter.value : parameter.state[list - 1]);
            }
          }
        }
      });
}

void adagrad(OpContext& op) {
  const double slowing = op.attribute("decay_factor", 0.0F);
  const double epsilon = op.attribute("epsilon", 1e-6F);
  optimize(op, 1, [=](Parameter& p, double rate, double step) {
    const double squares = p.state[0] += p.gradient * p.gradient;
    p.value -= rate / (1 + step * slowing) * p.gradient / (std::sqrt(squares) + epsilon);
  });
}

void adam(OpContext& op) {
  const double alpha = op.attribute("alpha", 0.9F);
  const double beta = op.attribute("beta", 0.999F);
  const double epsilon = op.attribute("epsilon", 1e-6F);
  const double shrinking = op.attribute("norm_coefficient_post", 0.0F);
  optimize(op, 2, [=](Parameter& p, double rate, double step) {
    auto& [mean, square] = p.state;
    mean = alpha * mean + (1 - alpha) * p.gradient;
    square = beta * square + (1 - beta) * p.gradient * p.gradient;
    if (step > 0) rate *= std::sqrt(1 - std::pow(beta, step)) / (1 - std::pow(alpha, step));
    p.value = (1 - shrinking) * (p.value - rate * mean / (std::sqrt(square) + epsilon));
  });
}

void momentum(OpContext& op) {
  const double alpha = op.attribute<float>("alpha");
  const double beta = op.attribute<float>("beta");
  const bool nesterov = op.choice("mode", {"standard", "nesterov"}) == 1;
  optimize(op, 1, [=](Parameter& p, double rate, double step) {
    const double velocity = p.state[0] = alpha * p.state[0] + (step > 0 ? beta : 1) * p.gradient;
    p.value -= rate * (nesterov ? p.gradient + alpha * velocity : velocity);
  });
}

const OperatorRows kRows{
    {"ai.onnx.preview.training.Adagrad", 1, kVariadic, adagrad},
    {"ai.onnx.preview.training.Adam", 1, kVariadic, adam},
    {"ai.onnx.preview.training.Momentum", 1, kVariadic, momentum},
};

}  // namespace
}  // namespace onnxrun
