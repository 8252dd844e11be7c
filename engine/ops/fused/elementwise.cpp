// FusedElementwise runs the nodes of its `body` as one program. The types in the body say what each node
// computes with; the shapes come from the inputs, which may be bands of what the body was made for.
#include "ops/elementwise/formula.h"

namespace onnxrun::elementwise {
namespace {

// Formulas read attributes and constants, and need nothing else of the runtime.
class FormulaHost final : public Host {
 public:
  explicit FormulaHost(const Options& options) : options_(options) {}

  const Options& options() const override { return options_; }
  std::shared_ptr<const void> pack(const Tensor&, const std::string&,
                                   const std::function<std::shared_ptr<const void>()>& make) override {
    return make();
  }
  Evaluator compile(Graph) override { fail("an elementwise operator cannot have a subgraph"); }

 private:
  const Options& options_;
};

void fused_elementwise(OpContext& op) {
  Graph body = *op.attribute<GraphPtr>("body");
  kernels::Program program;
  const Formula outer = read_inputs(op, program);
  std::vector<Term> terms(body.values.size());
  for (size_t index = 0; index < body.inputs.size(); ++index) {
    terms[body.inputs[index]] = outer.exact(index);
    if (op.is_constant(index) && op.count(index) == 1)
      body.values[body.inputs[index]].constant = op.value(index);
  }

  FormulaHost host(op.options());
  std::string name;
  for (const Node& node : body.nodes) {
    OpContext inner(body, node, host, true);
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
