#include "optimize/shapes/tracer.h"

#include <algorithm>
#include <ranges>

#include "core/convert.h"
#include "ops/evaluate.h"
#include "ops/table.h"
#include "ops/weight_store.h"

namespace onnxrun {

// What is expected of one input, or of one part of an answer.
struct Tracer::Part {
  TensorType type;
  Dims axes;
  // At most one of these is set.
  std::optional<Dims> elements;
  std::optional<Tensor> fixed;
  Slot slot = kFixed;

  bool settle_type(Trace& trace, const TensorType& actual, Slot first_new) const {
    if (actual.kind != type.kind || actual.dtype != type.dtype || actual.rank() != type.rank()) return false;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (!trace.settle(axes[axis], actual.shape[axis], first_new)) return false;
    }
    return true;
  }

  bool settle_elements(Trace& trace, const Tensor& actual, Slot first_new) const {
    if (slot != kFixed) trace.tensor(slot) = actual;
    if (!elements) return !fixed || actual == *fixed;
    const Ints values = values_as<int64_t>(actual);
    for (size_t index = 0; index < values.size(); ++index) {
      if (!trace.settle((*elements)[index], values[index], first_new)) return false;
    }
    return true;
  }
};

namespace {

// Such a tensor may hold sizes, and each of its elements is followed by itself.
bool is_list(const TensorType& type) {
  constexpr int64_t kLongestList = 16;
  return type.kind == Kind::Tensor && (type.dtype == DataType::Int64 || type.dtype == DataType::Int32) &&
         type.count() <= kLongestList;
}

// A trace keeps all that it folds, where a plan would reuse the memory. At larger sizes it may keep twice
// this.
constexpr size_t kMostFoldedBytes = size_t{8} << 20;

bool could_run_instead(const Lowering& lowering) {
  return lowering.results.empty() && !lowering.evaluator && !lowering.view_offset;
}

// Small results may be sizes, and are always folded.
size_t folded_bytes(const std::vector<TensorType>& types) {
  constexpr size_t kSmall = 4096;
  size_t bytes = 0;
  for (const TensorType& type : types) bytes += type.bytes();
  return bytes > kSmall ? bytes : 0;
}

Tensor list_tensor(const TensorType& type, const Ints& values) {
  return convert(Tensor::of(type.shape, values), type.dtype);
}

bool reads_elements(Question question, const Lowering& lowering, size_t input) {
  return (lowering.readings[input] & Lowering::Elements) != 0 ||
         (question == Question::Constants && lowering.results.empty());
}

size_t hash_of(const Graph& graph, Question question, const Node& node, const Lowering& lowering) {
  constexpr size_t kShortConstant = 128;
  size_t hash = std::hash<std::string>()(node.op);
  const auto mix = [&](size_t part) { hash = (hash ^ part) * 0x100000001b3; };
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kNoValue) continue;
    const Value& value = graph.values[node.inputs[index]];
    std::ranges::for_each(value.type->shape, mix);
    std::ranges::for_each(value.axis_slots, mix);
    mix(value.slot);
    if (value.constant && value.constant->bytes() <= kShortConstant &&
        reads_elements(question, lowering, index))
      mix(std::hash<std::string_view>()({value.constant->data<char>(), value.constant->bytes()}));
  }
  return hash;
}

bool asks_the_same(const Graph& excerpt, const Graph& graph, Question question, const Node& node,
                   const Lowering& lowering) {
  if (!same_operation(excerpt.nodes[0], node)) return false;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kNoValue) continue;
    const Value& a = excerpt.values[index];
    const Value& b = graph.values[node.inputs[index]];
    if (a.type != b.type || a.axis_slots != b.axis_slots || a.slot != b.slot ||
        a.is_constant() != b.is_constant()) {
      return false;
    }
    if (a.slot == kFixed && reads_elements(question, lowering, index) && !same_constant(a, b)) return false;
  }
  return true;
}

}  // namespace

std::vector<Value> Tracer::inputs(const Tensors& given) {
  // Inputs of one size share a slot, as the sixty parts of a cache do, but two axes of one input do not.
  std::map<std::pair<int64_t, int>, Dim> symbols;
  std::vector<Part> parts;
  for (size_t index = 0; index < given.size(); ++index) {
    const Shape& shape = given[index].shape();
    Part& part = parts.emplace_back(given[index].type(), Dims(shape.begin(), shape.end()));
    std::map<int64_t, int> seen;
    for (const int64_t axis : index < generality_.axes.size() ? generality_.axes[index] : Ints()) {
      if (axis >= std::ssize(shape) || shape[axis] <= 1) continue;
      const auto [entry, is_new] = symbols.try_emplace({shape[axis], seen[shape[axis]]++});
      if (is_new) entry->second = trace_.add_size(shape[axis]);
      part.axes[axis] = entry->second;
    }
  }
  trace_.record([parts](Trace& trace, const Tensors& inputs) {
    Slot first_new = 0;
    for (size_t index = 0; index < parts.size(); ++index) {
      if (!parts[index].settle_type(trace, inputs[index].type(), first_new)) return false;
      for (const Dim& dim : parts[index].axes) {
        if (dim.varies() && trace[dim] <= 1) return false;
        first_new = std::max(first_new, dim.slot() + 1);
      }
    }
    trace.folded_bytes = 0;
    return true;
  });
  std::vector<Value> result;
  for (const Part& part : parts) result.push_back(value_for(part));
  return result;
}

Value Tracer::input_elements(size_t index, const Tensor& given, const Value& input, bool varies) {
  const Slot first_new = trace_.next_size_slot();
  Part part{given.type(), trace_.dims(input)};
  if (!varies && !generality_.elements && !input.varies()) {
    part.fixed = given.clone();
  } else if (is_list(given.type())) {
    // How long a list is decides ranks.
    const Shape shape = pinned(part.axes);
    part.axes.assign(shape.begin(), shape.end());
    part.elements.emplace();
    for (const int64_t value : values_as<int64_t>(given)) part.elements->push_back(trace_.add_size(value));
  } else {
    part.slot = trace_.add_tensor(given.clone());
  }
  trace_.read_inputs.push_back(index);
  trace_.record([=](Trace& trace, const Tensors& inputs) {
    return part.settle_elements(trace, part.slot != kFixed ? inputs[index].clone() : inputs[index],
                                first_new);
  });
  return value_for(part);
}

Value Tracer::value_for(const Part& part) {
  if (part.elements) return list_of(part.type, *part.elements);
  for (const Dim& dim : part.axes) {
    if (dim.varies()) trace_.relate(Trace::Relation::AtLeast, dim, 2);
  }
  Value value = value_of(part.type.dtype, part.axes);
  value.type->kind = part.type.kind;
  value.constant = part.slot != kFixed ? trace_.tensor(part.slot) : part.fixed;
  value.slot = part.slot;
  return value;
}

std::optional<Dims> Tracer::elements_of(const Value& value) const {
  if (const auto found = elements_.find(value.slot); found != elements_.end()) return found->second;
  if (!value.constant || value.varies() || !is_list(*value.type)) return std::nullopt;
  const Ints values = values_as<int64_t>(*value.constant);
  return Dims(values.begin(), values.end());
}

Value Tracer::list_of(const TensorType& type, const Dims& elements) {
  if (std::ranges::none_of(elements, &Dim::varies))
    return {.type = type, .constant = list_tensor(type, samples(elements))};
  Ints key{static_cast<int64_t>(type.dtype), type.rank()};
  key.insert(key.end(), type.shape.begin(), type.shape.end());
  for (const Dim& dim : elements) key.insert(key.end(), {dim.slot(), dim.sample()});
  Value& list = lists_[key];
  if (list.type) return list;

  list = {.type = type, .constant = list_tensor(type, samples(elements))};
  list.slot = trace_.add_tensor(*list.constant);
  elements_[list.slot] = elements;
  trace_.record([=, slot = list.slot, values = samples(elements)](Trace& trace, const Tensors&) mutable {
    const auto present = [&](const Dim& dim) { return trace[dim]; };
    if (std::ranges::equal(values, elements, {}, {}, present)) return true;
    Ints changed(elements.size());
    std::ranges::transform(elements, changed.begin(), present);
    trace.tensor(slot) = list_tensor(type, changed);
    values = std::move(changed);
    return true;
  });
  return list;
}

// Shape gives sizes, and an operator that only moves elements shows where they go when it runs on labels.
std::optional<Value> Tracer::moved_sizes(const Node& node, const Lowering& lowering) {
  if (const auto axes = lowering.measured_axes; axes && is_list(lowering.outputs[0])) {
    const Dims dims = trace_.dims(graph_.values[node.inputs[0]]);
    return list_of(lowering.outputs[0], {dims.begin() + axes->begin, dims.begin() + axes->end});
  }
  const Operator& row = operator_of(node);
  if (!row.is(Moves) || lowering.outputs.size() != 1 || !is_list(lowering.outputs[0])) return std::nullopt;
  Graph labelled = excerpt(graph_, node);
  Dims sizes;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    Value& value = labelled.values[index];
    if (index > 0 && row.most_inputs != kVariadic) {
      if (value.varies()) return std::nullopt;
      continue;
    }
    const std::optional<Dims> elements = elements_of(value);
    if (!elements) return std::nullopt;
    Ints labels = iota(std::ssize(*elements));
    for (int64_t& label : labels) label += std::ssize(sizes);
    value.constant = list_tensor(*value.type, labels);
    sizes.insert(sizes.end(), elements->begin(), elements->end());
  }
  const Tensor moved = evaluate_constant_node(labelled, labelled.nodes[0], host_)[0];
  return list_of(moved.type(), permute(sizes, values_as<int64_t>(moved)));
}

bool Tracer::varies(Question question, const Node& node, const Lowering& lowering) const {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kNoValue) continue;
    const Value& value = graph_.values[node.inputs[index]];
    if (reads_elements(question, lowering, index)
            ? value.varies()
            : lowering.readings[index] != 0 && !value.axis_slots.empty()) {
      return true;
    }
  }
  return false;
}

bool Tracer::has_room_to_fold(const Node& node, const Lowering& lowering) const {
  const size_t bytes = could_run_instead(lowering) ? folded_bytes(lowering.outputs) : 0;
  return bytes == 0 || trace_.folded_bytes + bytes <= kMostFoldedBytes ||
         !varies(Question::Constants, node, lowering);
}

void Tracer::pin_parsed(const Node& node, const Lowering& lowering) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const uint8_t reading = lowering.readings[index];
    if ((reading & Lowering::ParsedSizes) != 0) pinned(trace_.dims(graph_.values[node.inputs[index]]));
    if ((reading & Lowering::ParsedElements) != 0) trace_.pin(graph_.values[node.inputs[index]]);
  }
}

std::vector<Value> Tracer::values(Question question, const Node& node, const Lowering& lowering) {
  if (question == Question::Constants) {
    if (std::optional<Value> list = moved_sizes(node, lowering)) return {std::move(*list)};
  }
  constexpr int kMostCompared = 16;  // so that a thousand slices of a value stay cheap
  std::vector<Precedent>& similar = precedents_[hash_of(graph_, question, node, lowering)];
  for (const Precedent& precedent : similar | std::views::reverse | std::views::take(kMostCompared)) {
    if (asks_the_same(*precedent.excerpt, graph_, question, node, lowering)) return precedent.values;
  }
  const auto part = std::make_shared<Graph>(excerpt(graph_, node));
  return similar.emplace_back(part, record(question, part, lowering)).values;
}

std::vector<Operand> Tracer::operands_of(Question question, const Lowering& lowering, const Graph& excerpt) {
  const Node& node = excerpt.nodes[0];
  std::vector<Operand> operands;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const bool elements = reads_elements(question, lowering, index);
    if (node.inputs[index] == kNoValue || (!elements && lowering.readings[index] == 0)) continue;
    const Value& value = excerpt.values[index];
    Operand& operand = operands.emplace_back(trace_.dims(value));
    if (elements) operand.elements = elements_of(value);
    operand.is_opaque = elements && !operand.elements && value.slot != kFixed;
  }
  return operands;
}

// The same expansion at other sizes, which shows the constants that depend on them.
std::optional<Answer> Tracer::probe(const Graph& excerpt, const Answer& sample) {
  // Doubling keeps sums and multiples, and adding keeps differences.
  for (const bool doubles : {true, false}) {
    const auto moved = [&](const Dims& dims) {
      Ints sizes = samples(dims);
      for (size_t i = 0; i < dims.size(); ++i) sizes[i] += dims[i].varies() ? (doubles ? sizes[i] : 8) : 0;
      return sizes;
    };
    Graph other = excerpt;
    for (Value& value : other.values) {
      if (value.slot == kFixed) {
        if (value.varies()) value.type->shape = moved(trace_.dims(value));
      } else if (const std::optional<Dims> elements = elements_of(value)) {
        value.constant = list_tensor(*value.type, moved(*elements));
      } else if (generality_.is_cautious) {
        return std::nullopt;
      }
    }
    try {
      std::optional<Answer> answer = ask_again(Question::Expansion, other, host_);
      if (answer && same_structure(*answer->expansion, *sample.expansion)) return answer;
    } catch (const Error&) {
      continue;  // these sizes do not suit the operator
    }
  }
  return std::nullopt;
}

std::vector<Tracer::Part> Tracer::guess(Question question, const Graph& excerpt, const Lowering& lowering,
                                        const Answer& sample) {
  const Guesser guesser(operands_of(question, lowering, excerpt), trace_, generality_.is_cautious);
  const bool expands = question == Question::Expansion;
  const std::optional<Answer> other =
      expands && !sample.tensors.empty() ? probe(excerpt, sample) : std::nullopt;

  std::vector<Part> parts;
  for (size_t index = 0; index < sample.types.size(); ++index) {
    const TensorType& type = sample.types[index];
    const Tensor* tensor = question == Question::Types ? nullptr : &sample.tensors[index];
    const Tensor* probed = other ? &other->tensors[index] : nullptr;
    const bool is_small_list = is_list(type) && (probed == nullptr || probed->type() == type);
    Part& part = parts.emplace_back(type, Dims(type.shape.begin(), type.shape.end()));
    if (expands && is_small_list) {
      const Ints values = values_as<int64_t>(*tensor);
      const Ints others = probed != nullptr ? values_as<int64_t>(*probed) : Ints();
      part.elements.emplace();
      for (size_t i = 0; i < values.size(); ++i) {
        const bool changes = probed != nullptr ? others[i] != values[i]
                                               : generality_.is_cautious || guesser.find_varying(values[i]);
        part.elements->push_back(changes ? guesser.varying_size(values[i]) : Dim(values[i]));
      }
    } else if (expands && (probed != nullptr ? *probed == *tensor : !generality_.is_cautious)) {
      part.fixed = *tensor;
    } else {
      part.axes = guesser.axes(type.shape);
      if (tensor == nullptr) continue;
      if (is_small_list && std::ranges::none_of(part.axes, &Dim::varies)) {
        part.elements = guesser.computed_elements(values_as<int64_t>(*tensor));
      } else {
        part.slot = trace_.add_tensor(*tensor);
      }
    }
  }
  return parts;
}

std::vector<Value> Tracer::record(Question question, const std::shared_ptr<Graph>& excerpt,
                                  const Lowering& lowering) {
  const Answer sample = answer(question, *excerpt, excerpt->nodes[0], lowering, host_);
  const Slot first_new = trace_.next_size_slot();
  const std::vector<Part> parts = guess(question, *excerpt, lowering, sample);

  // Each replay would follow a recipe anew.
  for (Value& value : excerpt->values) {
    if (value.recipe && question == Question::Constants) value.constant = host_.resident(value);
  }
  const bool could_run = question == Question::Constants && could_run_instead(lowering);
  if (could_run) trace_.folded_bytes += folded_bytes(sample.types);
  trace_.record([=, &host = host_, expansion = sample.expansion, is_own = sample.is_own_subgraph,
                 reshapes = sample.only_reshapes](Trace& trace, const Tensors&) {
    for (Value& value : excerpt->values) trace.update(value);
    const std::optional<Answer> now = ask_again(question, *excerpt, host);
    if (!now || now->types.size() != parts.size() || (reshapes && !now->only_reshapes)) return false;
    if (now->expansion != expansion && (is_own || !same_structure(*now->expansion, *expansion))) return false;
    if (could_run) trace.folded_bytes += folded_bytes(now->types);
    if (could_run && trace.folded_bytes > 2 * kMostFoldedBytes) return false;
    for (size_t index = 0; index < parts.size(); ++index) {
      if (!parts[index].settle_type(trace, now->types[index], first_new)) return false;
      if (!now->tensors.empty() && !parts[index].settle_elements(trace, now->tensors[index], first_new))
        return false;
    }
    return true;
  });
  std::vector<Value> values;
  for (const Part& part : parts) values.push_back(value_for(part));
  return values;
}

}  // namespace onnxrun
