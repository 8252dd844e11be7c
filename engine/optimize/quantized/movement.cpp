// Whatever only moves or picks elements does so in bytes: DequantizeLinear sinks below it, and QuantizeLinear
// rises above it. An embedding table thus stays in 8 bits, and only the rows that are read become floats.
#include <algorithm>
#include <array>

#include "ops/parameters.h"
#include "optimize/quantized/passes.h"
#include "optimize/quantized/qdq.h"

namespace onnxrun {
namespace {

// Each element of the output is one of input 0.
bool picks_elements(const Node& node) {
  constexpr std::array<std::string_view, 4> kPicking{"View", "Transpose", "Slice", "Gather"};
  if (node.op != "Resize" && node.op != "Upsample")
    return std::ranges::find(kPicking, node.op) != kPicking.end();
  return node.attributes.get<std::string>("mode", "nearest") == "nearest" &&
         node.attributes.get<std::string>("coordinate_transformation_mode", "") != "tf_crop_and_resize";
}

// A window that lies wholly in the padding would give a value that no byte stands for.
bool always_touches_image(const Editor& editor, const Node& pool) {
  const auto geometry = pool.as<Window>()->over(spatial_shape(editor.shape(pool.inputs[0]), true));
  return std::ranges::all_of(geometry.axes, [](const kernels::WindowAxis& axis) {
    return axis.dilation == 1 && std::max(axis.pad_begin, axis.pad_end) < axis.kernel;
  });
}

void sink_dequantize(Editor& editor, const Node& node) {
  const bool pools = node.op == "ChannelsLastMaxPool" && always_touches_image(editor, node);
  if (node.outputs.size() != 1 || !(pools || picks_elements(node))) return;
  const std::optional<Dequantized> x = dequantized(editor, node.inputs[0]);
  if (!x) return;
  Node moved = node;
  moved.inputs[0] = x->bytes;
  if (pools) {
    moved.op = "QuantizedPool";
    moved.attributes = {};  // storage_order, which concerns only the indices
    moved.parameters = Parameters::of(
        BytePoolParameters{kernels::Pool::Kind::Max, *node.as<Window>(), x->quantization, x->quantization});
  }
  become_dequantize(editor, add_copy(editor, std::move(moved), dtype_of(x->quantization)), x->quantization);
}

// A table with a scale for each row, or for each column.
void gather_rows(Editor& editor, const Node& gather) {
  const ValueId table = gather.inputs[0];
  if (editor.rank(table) != 2 || normalize_axis(gather.attributes.get<int64_t>("axis", 0), 2) != 0) return;
  const auto parts = quantized_constant(editor, editor.graph().values[table]);
  if (!parts || !parts->axis) return;

  const ValueId output = gather.outputs[0];
  const auto gathered = [&](ValueId source) {
    Dims dims = editor.dims(output);
    dims.back() = editor.shape(source).back();
    Node copy = gather;
    copy.inputs[0] = source;
    copy.outputs = {editor.graph().add_value(value_of(editor.type(source).dtype, dims))};
    editor.add(copy);
    return copy.outputs[0];
  };
  const auto spread = [&](ValueId list) {
    return *parts->axis == 1 ? list : gathered(editor.reshape(list, {editor.shape(table)[0], 1}));
  };
  const auto as_floats = [&](ValueId bytes) {
    return editor.add("DequantizeLinear", {bytes, scale_of(editor, {})}, DataType::Float32,
                      editor.dims(bytes));
  };
  ValueId steps = as_floats(gathered(parts->bytes));
  if (parts->zero_points != kNoValue)
    steps = editor.add_like(output, "Sub", {steps, as_floats(spread(parts->zero_points))});
  editor.become("Mul", {steps, spread(parts->scales)});
}

// The node whose inputs may as well be quantised in the place of its result.
const Node* rises_above(const Editor& editor, ValueId id) {
  const Node* node = editor.sole_producer(id);
  const bool moves =
      node != nullptr && (node->op == "View" || node->op == "Transpose" || node->op == "Concat");
  return moves ? node : nullptr;
}

Node with_quantized_inputs(Editor& editor, Node moving, const Node& quantize, int depth) {
  constexpr int kDeepest = 8;
  const DataType dtype = editor.type(quantize.outputs[0]).dtype;
  for (ValueId& id : moving.inputs) {
    const Node* earlier = depth < kDeepest ? rises_above(editor, id) : nullptr;
    id = earlier != nullptr
             ? add_copy(editor, with_quantized_inputs(editor, *earlier, quantize, depth + 1), dtype)
             : editor.add("QuantizeLinear", {id, quantize.inputs[1], quantize.inputs[2]}, dtype,
                          editor.dims(id));
  }
  return moving;
}

void raise_quantize(Editor& editor, Node& node) {
  const Node* earlier = rises_above(editor, node.inputs[0]);
  const std::optional<Quantization> to = earlier != nullptr ? quantization_of(editor, node) : std::nullopt;
  if (!to) return;
  node.inputs = {node.inputs[0], scale_of(editor, *to), zero_point_of(editor, *to)};
  editor.become(with_quantized_inputs(editor, *earlier, node, 0));
}

}  // namespace

void move_bytes(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.op == "QuantizeLinear") return raise_quantize(editor, node);
    if (node.op == "Gather") gather_rows(editor, node);
    sink_dequantize(editor, node);
  });
}

}  // namespace onnxrun
