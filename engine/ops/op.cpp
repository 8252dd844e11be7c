#include "ops/op.h"

#include <algorithm>

#include "core/convert.h"
#include "core/text_store.h"

namespace onnxrun {

OpContext::OpContext(const Graph& graph, const Node& node, Host& host, bool shapes_only)
    : graph_(graph),
      node_(node),
      host_(host),
      shapes_only_(shapes_only),
      attribute_read_(node.attributes.end() - node.attributes.begin()),
      readings_(node.inputs.size()) {}

void OpContext::parse_with(const std::function<Parameters()>& parse) {
  is_parsing_ = true;
  lowering_.parameters = parse();
  is_parsing_ = false;
}

void OpContext::ignore(std::string_view name) {
  const auto found = std::ranges::find(node_.attributes, name, &Attribute::name);
  if (found == node_.attributes.end()) return;
  attribute_read_[found - node_.attributes.begin()] = true;
  if (is_parsing_) lowering_.parsed_attributes.emplace_back(name);
}

size_t OpContext::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const auto chosen = attribute(name, std::string(*choices.begin()));
  const auto* found = std::ranges::find(choices, chosen);
  if (found != choices.end()) return found - choices.begin();
  std::string list;
  for (const std::string_view option : choices) list += format("{}{}", list.empty() ? "" : ", ", option);
  fail("the attribute \"{}\" is \"{}\", but must be one of {}", name, chosen, list);
}

const Value& OpContext::input(size_t index) const {
  require(has_input(index), "input {} is missing", index);
  return graph_.values[node_.inputs[index]];
}

Kind OpContext::kind(size_t index) const { return input(index).type->kind; }

const TensorType& OpContext::type(size_t index) const {
  const TensorType& type = tensor_type(index);
  readings_[index] |= is_parsing_ ? Lowering::Sizes | Lowering::ParsedSizes : Lowering::Sizes;
  return type;
}

const TensorType& OpContext::tensor_type(size_t index) const {
  const TensorType& type = *input(index).type;
  require(type.kind == Kind::Tensor, "input {} must be a tensor, but is {}", index, type);
  return type;
}

DataType OpContext::common_dtype(size_t begin, size_t end) const {
  const DataType first = dtype(begin);
  for (size_t index = begin + 1; index < std::min(end, input_count()); ++index) {
    if (!has_input(index)) continue;
    require(dtype(index) == first, "inputs {} and {} must have the same type, but are {} and {}", begin,
            index, first, dtype(index));
  }
  return first;
}

Tensor OpContext::value(size_t index) const {
  const TensorType& wanted = type(index);
  readings_[index] |= is_parsing_ ? Lowering::Elements | Lowering::ParsedElements : Lowering::Elements;
  if (input(index).constant) return input(index).constant->aligned();
  if (input(index).recipe) return host_.resident(input(index));
  if (wanted.count() == 0) return Tensor::zeros(wanted.dtype, wanted.shape);
  throw ValueNeeded{node_.inputs[index]};
}

Ints OpContext::ints(size_t index) const {
  require(is_integer(dtype(index)), "input {} must hold integers, but is {}", index, type(index));
  return values_as<int64_t>(value(index));
}

std::vector<double> OpContext::doubles(size_t index) const {
  require(dtype(index) != DataType::String, "input {} must hold numbers, but is {}", index, type(index));
  return values_as<double>(value(index));
}

int64_t OpContext::int_scalar(size_t index) const {
  require(count(index) == 1, "input {} must be a single value, but is {}", index, type(index));
  return ints(index)[0];
}

double OpContext::double_scalar(size_t index) const {
  require(count(index) == 1, "input {} must be a single value, but is {}", index, type(index));
  return doubles(index)[0];
}

std::optional<Ints> OpContext::ints_moved_to_input(std::string_view name, int opset, size_t index) {
  if (node_.opset < opset && has_attribute(name)) return attribute<Ints>(name);
  if (has_input(index)) return ints(index);
  return std::nullopt;
}

void OpContext::output(TensorType type) {
  element_count(type.shape);  // refuses an impossible shape here, where the node can be named
  lowering_.outputs.push_back(std::move(type));
}

bool OpContext::shapes_only() const {
  if (shapes_only_) return true;
  for (size_t index = 0; index < lowering_.outputs.size(); ++index) {
    if (wants_output(index) && lowering_.outputs[index].count() != 0) return false;
  }
  return !lowering_.outputs.empty();
}

void OpContext::run(std::string name, Kernel kernel) {
  lowering_.kernel_name = std::move(name);
  lowering_.kernel = std::move(kernel);
}

void OpContext::view(Shape shape, size_t byte_offset) {
  output(dtype(0), std::move(shape));
  const TensorType& viewed = lowering_.outputs[0];
  require(byte_offset + viewed.bytes() <= type(0).bytes(), "{} does not fit in {}", viewed, type(0));
  lowering_.kernel_name = "view";
  lowering_.view_offset = byte_offset;
}

void OpContext::result(Tensor tensor) {
  output(tensor.type());
  lowering_.results.push_back(std::move(tensor));
}

void OpContext::measure(Range axes) {
  result(Tensor::list(Ints(shape(0).begin() + axes.begin, shape(0).begin() + axes.end)));
  lowering_.measured_axes = axes;
}

void OpContext::evaluate(Evaluator evaluator) { lowering_.evaluator = std::move(evaluator); }

void OpContext::expand(GraphPtr body) {
  require(body->inputs.size() <= node_.inputs.size(),
          "the subgraph takes {} inputs, but the node has only {}", body->inputs.size() - node_.captures,
          input_count());
  lowering_.expansion = std::move(body);
}

void OpContext::divisible_along(Ints axes, const std::vector<size_t>& inputs) {
  if (!shapes_only_) return;
  std::vector<std::pair<size_t, Shape>> shapes;
  for (const size_t index : inputs) {
    if (has_input(index)) shapes.emplace_back(index, shape(index));
  }
  divisible([axes = std::move(axes), shapes = std::move(shapes), rank = lowering_.outputs.at(0).rank()](
                int64_t axis, Range rows) -> std::optional<Band> {
    if (std::ranges::find(axes, axis) == axes.end()) return std::nullopt;
    Band band;
    for (const auto& [index, shape] : shapes) {
      const int64_t own_axis = axis - rank + std::ssize(shape);
      if (own_axis >= 0 && shape[own_axis] != 1) band.inputs.push_back({index, own_axis, rows});
    }
    return band;
  });
}

const Value& OpContext::take_weights(size_t index) {
  if (!is_constant(index)) throw ValueNeeded{node_.input(index)};
  readings_[index] |= Lowering::Sizes | Lowering::Elements;
  lowering_.packed_inputs.push_back(index);
  return input(index);
}

Trip OpContext::subgraph(std::string_view name) {
  Subgraph subgraph{attribute<GraphPtr>(name)};
  for (size_t index = input_count(); index < node_.inputs.size(); ++index) {
    const bool is_fixed = graph_.is_fixed(node_.inputs[index]);
    subgraph.captures.push_back(is_fixed ? graph_.values[node_.inputs[index]] : Value());
    if (is_fixed) lowering_.packed_inputs.push_back(index);
  }
  return host_.compile(std::move(subgraph));
}

Lowering OpContext::finish() {
  ignore("consumed_inputs");  // a hint about memory in opset 1
  const auto unread = std::ranges::find(attribute_read_, false);
  if (unread != attribute_read_.end()) {
    fail("the attribute \"{}\" is unknown in opset {}",
         node_.attributes.begin()[unread - attribute_read_.begin()].name, node_.opset);
  }
  if (!lowering_.evaluator) {
    const size_t stated =
        lowering_.expansion ? lowering_.expansion->outputs.size() : lowering_.outputs.size();
    for (size_t index = stated; index < output_count(); ++index) {
      require(!wants_output(index), "the node has {} outputs, but the operator gives {}", output_count(),
              stated);
    }
  }
  if (shapes_only()) lowering_.kernel = nullptr;
  lowering_.readings = std::move(readings_);
  return std::move(lowering_);
}

Lowering lower(const Graph& graph, const Node& node, Host& host, bool shapes_only) {
  const Operator& row = operator_of(node);
  OpContext op(graph, node, host, shapes_only);
  require(op.input_count() <= row.most_inputs, "the node has {} inputs, but the operator takes at most {}",
          op.input_count(), row.most_inputs);
  const TextScope lasting(lasting_text_store());  // a kernel may keep the Texts that its function makes
  row.function(op);
  return op.finish();
}

}  // namespace onnxrun
