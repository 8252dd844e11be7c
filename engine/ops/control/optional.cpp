// Optionals. One is the value that it holds, or else None, and which it is is known when the node is planned.
#include "ops/expansion.h"

namespace onnxrun {
namespace {

bool holds_value(const OpContext& op) { return op.has_input(0) && op.kind(0) != Kind::None; }

void optional(OpContext& op) {
  op.ignore("type");
  Expansion e(op);
  e.finish({op.has_input(0) ? e.input(0) : e.constant(Tensor())});
}

void optional_has_element(OpContext& op) { op.result(Tensor::scalar(holds_value(op))); }

void optional_get_element(OpContext& op) {
  if (!holds_value(op)) fail(Fault::Run, "the optional is empty");
  Expansion e(op);
  e.finish({e.input(0)});
}

const OperatorRows kRows{
    {"Optional", 15, 1, optional},
    {"OptionalGetElement", 15, 1, optional_get_element},
    {"OptionalHasElement", 15, 1, optional_has_element},
};

}  // namespace
}  // namespace onnxrun
