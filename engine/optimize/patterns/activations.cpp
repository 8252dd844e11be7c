// Finds activations that exporters spell out as x times a gate.
#include <cmath>
#include <numbers>

#include "ops/parameters.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

using std::numbers::pi_v;
using std::numbers::sqrt2_v;

const Variable x;
const Number alpha;

const Pattern kGelu = 0.5F * x * (1 + call("Erf", x / sqrt2_v<float>));
const Pattern kGeluTanh =
    0.5F * x * (1 + call("Tanh", std::sqrt(2 / pi_v<float>) * (x + 0.044715F * x * x * x)));
const Pattern kSwish = x * call("Sigmoid", alpha* x);
const Pattern kHardGate = call("HardSigmoid", x);
const Pattern kHardSwish = x * kHardGate;

bool is_usual_gate(const Node& hard_sigmoid) {
  const Activation* gate = hard_sigmoid.as<Activation>();
  return gate != nullptr && is_about(gate->alpha, 1.0F / 6) && gate->beta == 0.5F;
}

void recognise(Editor& editor, const Node& node) {
  using enum Activation::Kind;
  const auto become = [&](const Match& found, const char* op, Activation activation) {
    if (editor.type(found[x]) == editor.type(node.outputs[0]))
      editor.become({op, activation}, {found[x]}, found.nodes);
  };
  if (const auto found = match(editor, node, kGelu)) return become(*found, "Gelu", {Gelu});
  if (const auto found = match(editor, node, kGeluTanh)) return become(*found, "Gelu", {GeluTanh});
  if (const auto found = match(editor, node, kSwish))
    return become(*found, "Swish", {Swish, (*found)[alpha]});
  if (const auto found = match(editor, node, kHardSwish); found && is_usual_gate(found->node(kHardGate)))
    become(*found, "HardSwish", {HardSwish});
}

}  // namespace

void recognise_activations(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if ((node.op == "Mul" || node.op == "Div") && editor.is_float32(node.outputs[0])) recognise(editor, node);
  });
}

}  // namespace onnxrun
