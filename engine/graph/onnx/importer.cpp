#include "graph/onnx/importer.h"

#include <algorithm>
#include <list>
#include <utility>

#include "graph/onnx/attribute_proto.h"
#include "graph/onnx/bounds.h"
#include "graph/onnx/scope.h"

namespace onnxrun {
namespace {

constexpr int kLatestMlOpset = 5;
constexpr int kMostAttributes = 1000;
constexpr size_t kMostInlinedBytes = size_t{1} << 30;
constexpr size_t kBytesPerSubgraph = 4096;  // what even an empty one costs to build and plan

struct Call;

// Where in the model a node stands.
struct Site {
  Scope& scope;
  const Opsets& opsets;
  const Call* call = nullptr;  // unless the node is outside any function
};

// An attribute, and the site by which the names in it are to be understood.
struct Argument {
  const onnx::AttributeProto* proto;
  const Site* site;
};

// One call of a function.
struct Call {
  std::string label;  // the names of the calls that led to it
  std::unordered_map<std::string_view, Argument> arguments;
};

// Nothing for a reference to an attribute that the call leaves out.
std::optional<Argument> resolve(const onnx::AttributeProto& attribute, const Site& site) {
  if (attribute.ref_attr_name().empty()) return Argument{&attribute, &site};
  require(site.call != nullptr, "the attribute \"{}\" is a reference, but is not in a function",
          attribute.name());
  const auto found = site.call->arguments.find(attribute.ref_attr_name());
  return found != site.call->arguments.end() ? std::optional(found->second) : std::nullopt;
}

std::string label_of(const onnx::NodeProto& proto, const Site& site) {
  const auto output = std::ranges::find_if(proto.output(), [](const auto& name) { return !name.empty(); });
  const std::string& own = proto.name().empty() && output != proto.output().end() ? *output : proto.name();
  return site.call == nullptr || site.call->label.empty() ? own : site.call->label + "/" + own;
}

std::string op_name(const onnx::NodeProto& proto) {
  return canonical_domain(proto.domain()).empty() ? proto.op_type() : proto.domain() + "." + proto.op_type();
}

int opset_of(const onnx::NodeProto& proto, const Site& site) {
  const std::string_view domain = canonical_domain(proto.domain());
  if (const auto found = site.opsets.find(domain); found != site.opsets.end()) return found->second;
  // Tools that add nodes of these domains forget to import them, as ONNX Runtime then takes the latest.
  if (domain.empty()) return kLatestOpset;
  if (domain == "ai.onnx.ml") return kLatestMlOpset;
  require(domain == "com.microsoft", "the model imports no opset for the domain \"{}\"", domain);
  return 1;
}

TensorType declared_type(const Port& port) {
  if (port.is_sequence) return {port.dtype, {}, Kind::Sequence};
  TensorType type{port.dtype};
  if (!port.shape) return type;
  for (const Dimension& dimension : *port.shape) type.shape.push_back(std::max<int64_t>(dimension.size, 0));
  return type;
}

// The values inside a function are not the model's to name, as one name stands for many.
ValueId define_value(const std::string& name, const Site& site) {
  const ValueId id = site.scope.draft().graph.add_value({.name = site.call == nullptr ? name : ""});
  site.scope.define(name, id);
  return id;
}

void set_constant(Value& value, Tensor tensor) {
  value.type = tensor.type();
  value.constant = std::move(tensor);
}

class Importer {
 public:
  Importer(const LocalFunctions& functions, WeightReader& weights)
      : functions_(functions), weights_(weights) {}

  void add_initializers(const onnx::GraphProto& proto, const Site& site) {
    const auto add = [&](const std::string& name, const auto& tensor) {
      Tensor value = with_context([&] { return format("initializer \"{}\"", name); },
                                  [&] { return weights_.read(tensor); });
      Graph& graph = site.scope.draft().graph;
      // Tools that merge graphs list a shared weight once for each.
      if (site.scope.defines(name) && *graph.constant(site.scope.find(name)) == value) return;
      const ValueId id = define_value(name, site);
      set_constant(graph.values[id], std::move(value));
    };
    for (const auto& dense : proto.initializer()) add(dense.name(), dense);
    for (const auto& sparse : proto.sparse_initializer()) add(sparse.values().name(), sparse);
  }

  // Returns the ports of the outputs.
  std::vector<Port> add_nodes_and_outputs(const onnx::GraphProto& proto, const Site& site) {
    define_outputs(proto.node(), site);
    for (const onnx::NodeProto& node : proto.node()) add_node(node, site);

    Graph& graph = site.scope.draft().graph;
    std::vector<Port> ports;
    for (const onnx::ValueInfoProto& output : proto.output()) {
      require(!output.name().empty(), "an output has no name");
      graph.outputs.push_back(site.scope.find(output.name()));
      ports.push_back(read_port(output.name(), output.type()));
      graph.declared_outputs.push_back(declared_type(ports.back()));
    }
    return ports;
  }

  // `node` has the call's inputs and outputs.
  void inline_call(const onnx::NodeProto& proto, const Node& node, const onnx::FunctionProto& function,
                   const Site& caller) {
    require(proto.input_size() <= function.input_size() && proto.output_size() <= function.output_size(),
            "the function has {} inputs and {} outputs, but the call has {} and {}", function.input_size(),
            function.output_size(), proto.input_size(), proto.output_size());
    Opsets opsets = read_opsets(function.opset_import());
    if (caller.opsets.contains("")) opsets.emplace("", caller.opsets.at(""));
    Scope scope(caller.scope.draft(), nullptr);
    Call call{label_of(proto, caller)};
    check_nesting(++call_depth_, "functions");
    const Site site{scope, opsets, &call};

    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      if (const auto argument = resolve(attribute, caller))
        call.arguments.emplace(attribute.name(), *argument);
    }
    for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
      call.arguments.emplace(fallback.name(), Argument{&fallback, &site});
    }
    for (int index = 0; index < function.input_size(); ++index)
      scope.define(function.input(index), node.input(index));
    add_body(function, node, site);
    --call_depth_;
  }

 private:
  // Done for all nodes before any input is looked up, so that the nodes may come in any order.
  static void define_outputs(const Repeated<onnx::NodeProto>& nodes, const Site& site,
                             const std::unordered_map<std::string_view, ValueId>& chosen = {}) {
    for (const onnx::NodeProto& node : nodes) {
      for (const std::string& name : node.output()) {
        if (chosen.contains(name)) {
          site.scope.define(name, chosen.at(name));
        } else if (!name.empty()) {
          define_value(name, site);
        }
      }
    }
  }

  // The body's nodes write straight to the call's outputs. An output that is an input, or that comes twice,
  // is copied.
  void add_body(const onnx::FunctionProto& function, const Node& call, const Site& site) {
    std::unordered_map<std::string_view, ValueId> chosen;
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      const std::string& name = function.output(index);
      if (call.outputs[index] != kNoValue && !site.scope.defines(name))
        chosen.emplace(name, call.outputs[index]);
    }
    define_outputs(function.node(), site, chosen);
    for (const onnx::NodeProto& node : function.node()) add_node(node, site);

    for (size_t index = 0; index < call.outputs.size(); ++index) {
      if (call.outputs[index] == kNoValue) continue;
      const std::string& name = function.output(index);
      const ValueId result = site.scope.find(name);
      require(result != kNoValue, "the function's output \"{}\" is an input that the call leaves out", name);
      if (result == call.outputs[index] && chosen.contains(name)) continue;
      site.scope.draft().graph.nodes.push_back(
          {.op = "Identity", .inputs = {result}, .outputs = {call.outputs[index]}, .origins = call.origins});
    }
  }

  void add_node(const onnx::NodeProto& proto, const Site& site) {
    Node node{.op = op_name(proto)};
    if (std::string label = label_of(proto, site); !label.empty()) node.origins.push_back(std::move(label));
    with_context([&] { return describe(node); }, [&] { import_node(proto, site, node); });
  }

  void import_node(const onnx::NodeProto& proto, const Site& site, Node& node) {
    check_node_count(++node_count_);
    if (site.call != nullptr) count_inlined(proto.ByteSizeLong() + site.call->label.size());
    for (const std::string& name : proto.input()) node.inputs.push_back(site.scope.find(name));
    for (const std::string& name : proto.output()) node.outputs.push_back(site.scope.find(name));
    if (const onnx::FunctionProto* function = functions_.called_by(proto)) {
      count_inlined(function->input_size() + function->opset_import_size() +
                    function->attribute_proto_size());
      return inline_call(proto, node, *function, site);
    }

    Graph& graph = site.scope.draft().graph;
    node.opset = opset_of(proto, site);
    read_attributes(proto, site, node);
    if (node.op != "Constant") return graph.nodes.push_back(std::move(node));
    require(node.inputs.empty() && node.outputs.size() == 1, "a Constant has no inputs and one output");
    if (node.outputs[0] != kNoValue)
      set_constant(graph.values[node.outputs[0]], constant_of(node.attributes));
  }

  void read_attributes(const onnx::NodeProto& proto, const Site& site, Node& node) {
    require(proto.attribute_size() <= kMostAttributes, "there are more than {} attributes", kMostAttributes);
    Captures captures;
    std::list<std::pair<std::string_view, Draft>> subgraphs;
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      const std::string& name = attribute.name();
      const std::optional<Argument> argument = resolve(attribute, site);
      if (!argument || name.starts_with("__")) continue;  // ONNX leaves such names to tools
      require(!node.attributes.has(name), "the attribute \"{}\" is given twice", name);
      if (argument->proto != &attribute) count_inlined(argument->proto->ByteSizeLong());
      const auto read = [&]() -> Attribute::Value {
        if (attribute_type(*argument->proto) != onnx::AttributeProto::GRAPH)
          return read_value(*argument, node);
        subgraphs.emplace_back(std::piecewise_construct, std::forward_as_tuple(name),
                               std::forward_as_tuple(site.scope.draft(), captures));
        fill_subgraph(argument->proto->g(), *argument->site, subgraphs.back().second);
        return GraphPtr();
      };
      node.attributes.set(name, with_context([&] { return format("attribute \"{}\"", name); }, read));
    }
    for (auto& [name, draft] : subgraphs)
      node.attributes.set(name, std::make_shared<const Graph>(draft.finish()));
    node.inputs.insert(node.inputs.end(), captures.values.begin(), captures.values.end());
    node.captures = static_cast<int>(captures.values.size());
  }

  // Only constants may be unaligned.
  Attribute::Value read_value(const Argument& argument, const Node& node) {
    Attribute::Value value = decode_attribute(*argument.proto, weights_);
    const Tensor* tensor = std::get_if<Tensor>(&value);
    return tensor != nullptr && node.op != "Constant" ? tensor->aligned() : value;
  }

  void fill_subgraph(const onnx::GraphProto& proto, const Site& outer, Draft& draft) {
    check_nesting(draft.depth(), "subgraphs");
    if (call_depth_ > 0) count_inlined(kBytesPerSubgraph);
    Scope scope(draft, &outer.scope);
    const Site site{scope, outer.opsets, outer.call};
    add_initializers(proto, site);
    for (const onnx::ValueInfoProto& input : proto.input()) {
      // IR version 3 lists initializers among the inputs, though nothing is passed for them.
      if (scope.defines(input.name()) && draft.graph.constant(scope.find(input.name())) != nullptr) continue;
      draft.graph.inputs.push_back(define_value(input.name(), site));
      draft.graph.declared_inputs.push_back(declared_type(read_port(input.name(), input.type())));
    }
    add_nodes_and_outputs(proto, site);
  }

  // A few large nodes that are called many times can take as much memory as too many small ones.
  void count_inlined(size_t bytes) {
    inlined_bytes_ += bytes;
    require(inlined_bytes_ <= kMostInlinedBytes, "the model's functions inline to more than 1 GiB");
  }

  const LocalFunctions& functions_;
  WeightReader& weights_;
  int64_t node_count_ = 0;
  int64_t call_depth_ = 0;
  size_t inlined_bytes_ = 0;
};

}  // namespace

void import_main_graph(const onnx::ModelProto& proto, const Opsets& opsets, WeightReader& weights,
                       Model& model) {
  const LocalFunctions functions(proto);
  Importer importer(functions, weights);
  Draft draft;
  Scope scope(draft, nullptr);
  const Site site{scope, opsets};

  importer.add_initializers(proto.graph(), site);
  for (const onnx::ValueInfoProto& input : proto.graph().input()) {
    Port port = read_input_port(input);
    port.has_default = scope.defines(port.name) && draft.graph.constant(scope.find(port.name)) != nullptr;
    const ValueId id = port.has_default ? scope.find(port.name) : define_value(input.name(), site);
    if (const auto constant = std::exchange(draft.graph.values[id], {.name = port.name}).constant)
      model.defaults.emplace(id, *constant);
    draft.graph.inputs.push_back(id);
    model.inputs.push_back(std::move(port));
  }
  model.outputs = importer.add_nodes_and_outputs(proto.graph(), site);
  model.graph = draft.finish();
}

}  // namespace onnxrun
