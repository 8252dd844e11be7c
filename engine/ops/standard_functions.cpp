// Operators that run as the standard's own function bodies say.
#include "ops/expansion.h"

namespace onnxrun {
namespace {

const OperatorRows kRows{
    {"NegativeLogLikelihoodLoss", 12, 3, expand_standard_function, WidensHalves},
    {"SoftmaxCrossEntropyLoss", 12, 3, expand_standard_function, WidensHalves},
    {"LinearAttention", 27, 6, expand_standard_function},
    {"CausalConvWithState", 27, 4, expand_standard_function},
};

}  // namespace
}  // namespace onnxrun
