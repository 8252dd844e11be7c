#include "print/steps.h"

#include "print/words.h"

namespace onnxrun::cli {

std::string describe_nodes(const StepInfo& step) {
  constexpr size_t kShown = 2;
  if (step.nodes.size() <= kShown + 1) return join(step.nodes, ", ");
  return format("{} and {} more", join({step.nodes.begin(), step.nodes.begin() + kShown}, ", "),
                step.nodes.size() - kShown);
}

std::string describe_outputs(const StepInfo& step) {
  Strings types;
  for (const TensorType& type : step.outputs) types.push_back(describe_tensor(type));
  return join(types, ", ");
}

Json step_json(const StepInfo& step) {
  std::vector<Json> outputs;
  for (const TensorType& type : step.outputs)
    outputs.push_back(Json::object({{"dtype", name_of(type.dtype)}, {"shape", type.shape}}));
  return Json::object({{"op", step.op},
                       {"kernel", step.kernel},
                       {"nodes", step.nodes},
                       {"outputs", outputs},
                       {"flops", step.flops}});
}

}  // namespace onnxrun::cli
