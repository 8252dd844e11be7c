#include "optimize/quantized/tables.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ops/evaluate.h"
#include "ops/table.h"

namespace onnxrun {
namespace {

constexpr int64_t kEntries = 256;

bool is_tabular(const Node& node) {
  if (node.outputs.size() != 1) return false;
  return node.op == "QuantizeLinear" || node.op == "DequantizeLinear" || node.op == "QuantizedTable" ||
         (operator_of(node).is(Elementwise) && !operator_of(node).is(Random));
}

// Walks back from a node to the bytes that it is computed from.
class Walk {
 public:
  Walk(const Editor& editor, bool through_tables) : editor_(editor), through_tables_(through_tables) {}

  bool enter(const Node& node) {
    constexpr int kMostNodes = 32;
    if (std::ranges::find(nodes, &node) != nodes.end()) return true;
    if (++entered_ > kMostNodes || !is_tabular(node)) return false;
    if (!std::ranges::all_of(node.inputs, [&](ValueId id) { return read(id); })) return false;
    nodes.push_back(&node);
    return true;
  }

  ValueId source = kNoValue;
  Matched nodes;  // each before those that read it

 private:
  bool read(ValueId id) {
    if (id == kNoValue) return true;
    if (editor_.graph().values[id].is_constant())
      return editor_.graph().is_fixed(id) && editor_.type(id).count() == 1;
    const Node* producer = editor_.producer(id);
    const bool is_bytes = Types<int8_t, uint8_t>::has(editor_.type(id).dtype);
    if (!is_bytes || (through_tables_ && producer != nullptr && producer->op == "QuantizedTable"))
      return producer != nullptr && enter(*producer);
    if (source == kNoValue) source = id;
    return source == id;
  }

  const Editor& editor_;
  bool through_tables_;
  int entered_ = 0;
};

kernels::ByteTable::Values evaluate(const Editor& editor, Host& host, const Walk& walk) {
  Tensor results = Tensor::uninitialized(editor.type(walk.source).dtype, {kEntries});
  std::iota(results.mutable_data<uint8_t>(), results.mutable_data<uint8_t>() + kEntries, 0);
  std::map<ValueId, Tensor> known{{walk.source, results}};
  for (const Node* node : walk.nodes) {
    Graph part = excerpt(editor.graph(), *node);
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      if (const auto found = known.find(node->inputs[index]); found != known.end())
        part.values[index] = {.type = found->second.type(), .constant = found->second};
    }
    results = evaluate_constant_node(part, part.nodes[0], host)[0].reshaped({kEntries});
    known[node->outputs[0]] = results;
  }
  kernels::ByteTable::Values values;
  std::ranges::copy(results.values<uint8_t>(), values.begin());
  return values;
}

}  // namespace

std::optional<Tabulated> tabulate(const Editor& editor, Host& host, const Node& last) {
  // The nearest source is best. An earlier one joins the two branches of x * sigmoid(x).
  for (const bool through_tables : {false, true}) {
    Walk walk(editor, through_tables);
    if (!walk.enter(last) || walk.source == kNoValue) continue;
    if (editor.rank(walk.source) != editor.rank(last.outputs[0])) break;
    try {
      return Tabulated{walk.source, evaluate(editor, host, walk), walk.nodes};
    } catch (const Error&) {
      break;  // such as a division by a zero that the real bytes may never hold
    }
  }
  return std::nullopt;
}

}  // namespace onnxrun
