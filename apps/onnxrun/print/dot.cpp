#include "print/dot.h"

#include "vocabulary.h"

namespace onnxrun::cli {
namespace {

std::string escaped(const std::string& text) {
  std::string result;
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return result;
}

std::string vertex(const std::string& id, const std::string& title, const std::string& detail,
                   const char* shape) {
  return format("  {} [shape={}, label=\"{}\\n{}\"];\n", id, shape, escaped(title), escaped(detail));
}

}  // namespace

std::string to_dot(const ModelFile& file) {
  const ModelInfo& model = file.info();
  const GraphInfo graph = file.graph();
  std::string text = "digraph model {\n";
  Strings sources(graph.values.size());  // the vertex that each value comes from
  const auto connect = [&](int32_t value, const std::string& target) {
    if (value < 0 || sources[value].empty()) return;
    text += format("  {} -> {} [tooltip=\"{}\"];\n", sources[value], target, escaped(graph.values[value]));
  };
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    if (model.inputs[i].has_default) continue;
    sources[graph.inputs[i]] = format("input{}", i);
    text += vertex(format("input{}", i), model.inputs[i].name, describe_type(model.inputs[i]), "ellipse");
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const GraphInfo::Node& node = graph.nodes[i];
    const std::string id = format("node{}", i);
    text += vertex(id, node.op, node.name, "box");
    for (const int32_t input : node.inputs) connect(input, id);
    for (const int32_t output : node.outputs) {
      if (output >= 0) sources[output] = id;
    }
  }
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    text += vertex(format("output{}", i), model.outputs[i].name, describe_type(model.outputs[i]), "ellipse");
    connect(graph.outputs[i], format("output{}", i));
  }
  return text + "}\n";
}

}  // namespace onnxrun::cli
