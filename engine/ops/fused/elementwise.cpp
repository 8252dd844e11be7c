// FusedElementwise runs the nodes of its body as one program. The types in the body say what each node
// computes with; the shapes come from the inputs, which may be bands of what the body was made for.
#include "ops/elementwise/formula.h"
#include "ops/parameters.h"

namespace onnxrun::elementwise {
namespace {

void fused_elementwise(OpContext& op) {
  const Graph& body = *op.node().as<ChainParameters>()->body;
  kernels::Program program;
  const Formula outer = read_inputs(op, program);
  std::vector<Term> terms(body.values.size());
  for (size_t index = 0; index < body.inputs.size(); ++index) terms[body.inputs[index]] = outer.exact(index);

  std::string name;
  for (const Node& node : body.nodes) {
    OpContext inner = op.inner(body, node);
    Formula formula{inner};
    for (const ValueId input : node.inputs) {
      formula.inputs.push_back(input != kNoValue ? terms[input] : Term());
      formula.shapes.push_back(input != kNoValue ? body.shape(input) : Shape());
    }
    terms[node.outputs[0]] = write_formula(formula);
    name += (name.empty() ? "" : "+") + node.op;
  }
  run_program(outer, terms[body.outputs[0]], std::move(name));
}

const OperatorRows kRows{{"FusedElementwise", 1, kVariadic, fused_elementwise, Internal | Elementwise}};

}  // namespace
}  // namespace onnxrun::elementwise
