// Softmax and LogSoftmax.
#include "kernels/reduce/softmax.h"

#include "ops/parameters.h"

namespace onnxrun {
namespace {

template <bool kLogarithm>
void softmax(OpContext& op) {
  const Shape& shape = op.shape(0);
  const int64_t rank = op.rank(0);
  const auto parse = [&] {
    // Before opset 13, the axis and all later ones count as one.
    const bool flattens = op.opset() < 13;
    const int64_t axis = op.axis(rank, flattens && rank > 1 ? 1 : -1);
    return SoftmaxParameters{{axis, flattens ? rank : axis + 1}};
  };
  const auto [begin, end] = op.parameters<SoftmaxParameters>(parse).axes;
  op.output(op.type(0));
  op.in_place(0);
  Ints other_axes = iota(rank);
  other_axes.erase(other_axes.begin() + begin, other_axes.begin() + end);
  op.divisible_along(other_axes, {0});
  if (end == begin + 1) {
    op.any_layout([axis = begin](const Ints& layout) {
      return Relaid{Parameters::of(SoftmaxParameters{{layout[axis], layout[axis] + 1}})};
    });
  }

  const kernels::Softmax problem{element_count(shape, 0, begin), element_count(shape, begin, end),
                                 element_count(shape, end, rank), kLogarithm};
  op.run<Floats>(op.dtype(0), "softmax",
                 [=]<class T>(const Buffers& io) { kernels::softmax(problem, io.in<T>(0), io.out<T>()); });
}

const OperatorRows kRows{
    {"Softmax", 1, 1, softmax<false>, WidensHalves},
    {"LogSoftmax", 1, 1, softmax<true>, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
