// A node that repeats an earlier one, on the same inputs, gives way to it.
#include <algorithm>
#include <map>

#include "ops/table.h"
#include "optimize/editor.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

bool same_attributes(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a, b, [](const Attribute& left, const Attribute& right) {
    return left.name == right.name && left.value == right.value;
  });
}

}  // namespace

void merge_duplicates(Graph& graph) {
  constexpr size_t kRemembered =
      8;  // for one operator and inputs, so that a thousand slices of a value stay cheap
  std::map<std::tuple<ValueIds, std::string, int>, ValueIds> results;
  Editor::apply(graph, [&](Editor& editor, Node& node) {
    if (node.outputs.size() != 1 || operator_of(node).is(Random)) return;
    ValueIds& earlier = results[{node.inputs, node.op, node.opset}];
    for (const ValueId id : earlier) {
      const Node* other = editor.producer(id);
      if (other != nullptr && same_attributes(other->attributes, node.attributes)) return editor.forward(id);
    }
    if (earlier.size() < kRemembered) earlier.push_back(node.outputs[0]);
  });
}

}  // namespace onnxrun
