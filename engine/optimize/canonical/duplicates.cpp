// A node that repeats an earlier one, on the same inputs, gives way to it.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "ops/table.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

// Values that hold the same sizes, or the same short list of bounds, are one input to whatever reads them.
class Synonyms {
 public:
  ValueId operator()(const Graph& graph, ValueId id) {
    constexpr size_t kShortList = 64;
    if (id == kNoValue) return id;
    const Value& value = graph.values[id];
    if (value.slot != kFixed) return by_slot_.try_emplace(value.slot, id).first->second;
    if (!value.constant || value.type->dtype != DataType::Int64 || value.type->kind != Kind::Tensor ||
        value.type->bytes() > kShortList) {
      return id;
    }
    const std::string bytes(value.constant->data<char>(), value.type->bytes());
    return lists_.try_emplace({value.type->shape, bytes}, id).first->second;
  }

 private:
  std::unordered_map<Slot, ValueId> by_slot_;
  std::map<std::pair<Shape, std::string>, ValueId> lists_;
};

}  // namespace

void merge_duplicates(const Draft& draft) {
  constexpr size_t kRemembered = 8;  // for one operator and inputs, so that a thousand slices stay cheap
  std::map<std::pair<ValueIds, std::string>, ValueIds> results;
  Synonyms synonyms;
  Editor::apply(draft, [&](Editor& editor, Node& node) {
    if (node.outputs.size() != 1 || operator_of(node).is(Random)) return;
    for (ValueId& id : node.inputs) id = synonyms(editor.graph(), id);
    const ValueId output = node.outputs[0];
    ValueIds& earlier = results[{node.inputs, node.op}];
    for (const ValueId id : earlier) {
      const Node* other = editor.producer(id);
      if (other != nullptr && same_operation(*other, node) && alike(editor.dims(id), editor.dims(output)))
        return editor.forward(id);
    }
    if (earlier.size() < kRemembered) earlier.push_back(output);
  });
}

}  // namespace onnxrun
