// Where several query heads share a key head, exporters repeat the keys and values:
//
//   [batch, groups, keys, depth] -> [batch, groups, 1, ...] -> Expand -> [batch, groups * repeats, keys,
//   depth]
//
// Attention reads them in place instead, with the queries' heads split in two to match.
#include "ops/parameters.h"
#include "optimize/layout/transposition.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

constexpr int64_t kRank = 4;

// The input of the Expand, as [batch, groups, 1, keys, depth], if `id` is such a repetition.
ValueId unrepeated(const Editor& editor, ValueId id) {
  const Node* merge = editor.producer(id, "View");
  const Node* expand = merge != nullptr ? editor.producer(merge->inputs[0], "Expand") : nullptr;
  if (expand == nullptr || editor.rank(expand->inputs[0]) != kRank + 1 ||
      editor.rank(expand->outputs[0]) != kRank + 1) {
    return kNoValue;
  }
  Dims repeated = editor.dims(expand->outputs[0]);
  const Dims merged{repeated[0], repeated[1] * repeated[2], repeated[3], repeated[4]};
  repeated[2] = 1;
  const bool repeats = alike(editor.dims(id), merged) && alike(editor.dims(expand->inputs[0]), repeated);
  return repeats ? expand->inputs[0] : kNoValue;
}

// Splits the axis of heads, if the value has one, into groups and repeats.
ValueId with_heads_split(Editor& editor, ValueId id, const Dim& groups, const Dim& repeats) {
  Dims dims = editor.dims(id);
  if (dims.size() < 3) return id;
  const auto heads = dims.end() - 3;
  const bool is_broadcast = heads->sample() == 1;
  *heads = is_broadcast ? 1 : repeats;
  dims.insert(heads, is_broadcast ? 1 : groups);
  return editor.reshape(id, dims);
}

void read_in_place(Editor& editor, const Node& node) {
  const AttentionParameters* attention = node.as<AttentionParameters>();
  if (attention == nullptr || editor.rank(node.outputs[0]) != kRank || !attention->output_layout.empty())
    return;
  if (attention->layouts != decltype(attention->layouts){}) return;
  if (layout_of(editor, node.inputs[1]) != Ints{0, 1, 3, 2}) return;
  const ValueId keys = unrepeated(editor, editor.producer(node.inputs[1])->inputs[0]);
  const ValueId values = unrepeated(editor, node.inputs[2]);
  if (keys == kNoValue || values == kNoValue) return;
  const Dim groups = editor.dims(keys)[1];
  Dims result = editor.dims(node.outputs[0]);
  const std::optional<Dim> repeats = exact_quotient(result[1], groups);
  if (!repeats || !alike(editor.dims(values)[1], groups) ||
      !alike(editor.dims(node.inputs[2])[1], result[1]) ||
      !alike(editor.dims(node.inputs[1])[1], result[1])) {
    return;
  }

  const Ints swapped{0, 1, 2, 4, 3};
  ValueIds inputs{with_heads_split(editor, node.inputs[0], groups, *repeats),
                  editor.add({"Transpose", TransposeParameters{swapped}}, {keys}, DataType::Float32,
                             permute(editor.dims(keys), swapped)),
                  values};
  if (node.input(3) != kNoValue) inputs.push_back(with_heads_split(editor, node.inputs[3], groups, *repeats));
  result[1] = *repeats;
  result.insert(result.begin() + 1, groups);
  editor.become("View", {editor.add({node.op, node.parameters}, inputs, DataType::Float32, result)});
}

}  // namespace

void share_grouped_heads(const Draft& draft) { Editor::apply(draft, read_in_place); }

}  // namespace onnxrun
