#include "print/steps.h"

#include "core/array.h"

namespace onnxrun::cli {

std::string describe_nodes(const StepReport& step) {
  constexpr size_t kShown = 2;
  if (step.nodes.size() <= kShown + 1) return join(step.nodes, ", ");
  return format("{} and {} more", join({step.nodes.begin(), step.nodes.begin() + kShown}, ", "),
                step.nodes.size() - kShown);
}

std::string describe_outputs(const StepReport& step) {
  Strings types;
  for (const StepReport::Output& output : step.outputs)
    types.push_back(describe_tensor(type_of(output.array)));
  return join(types, ", ");
}

}  // namespace onnxrun::cli
