#include "optimize/shapes/specialise.h"

#include <algorithm>

#include "core/limits.h"
#include "core/system/deadline.h"
#include "ops/op.h"
#include "optimize/shapes/fold.h"

namespace onnxrun {
namespace {

using Stage = Specialised::Stage;

bool is_half_tensor(const Value& value) {
  return value.type->kind == Kind::Tensor && is_half(value.type->dtype);
}

// These read halves rounded, so that a value equals its copy even if that has been through a sequence or a
// Loop.
bool is_comparison(const Node& node) {
  return node.op == "Equal" || node.op.starts_with("Less") || node.op.starts_with("Greater");
}

class Specialiser {
 public:
  // Without `inputs`, nothing is known of them.
  Specialiser(const Graph& source, const Tensors* inputs, const Generality& generality, Trace& trace,
              Host& host)
      : source_(source),
        inputs_(inputs),
        host_(host),
        spare_bytes_(inputs == nullptr ? host.options().memory_limit / 4 : 0),
        tracer_(graph_, trace, host, generality) {}

  Specialised run() && {
    graph_.values.reserve(source_.values.size());
    for (const Value& value : source_.values) {
      graph_.add_value({.name = value.name,
                        .type = value.is_constant() ? value.type : std::nullopt,
                        .constant = value.constant,
                        .recipe = value.recipe});
    }
    graph_.inputs = source_.inputs;
    graph_.declared_outputs = source_.declared_outputs;
    graph_.freedoms = source_.freedoms;
    if (inputs_ != nullptr) add_inputs();
    for (const Node& node : source_.nodes) {
      with_context([&] { return describe(node); }, [&] { add(node); });
      check_deadline();
    }
    for (const ValueId id : source_.outputs) graph_.outputs.push_back(resolve(id));
    return {std::move(graph_), std::move(stages_)};
  }

 private:
  // What is known of a value besides what the graph says.
  struct Facts {
    ValueId replacement = kNoValue;
    ValueId wide = kNoValue;   // the float32 form of a half
    bool is_narrowed = false;  // from that form, rather than widened to it
    int folds = 0;             // that have read it
  };

  Facts& facts(ValueId id) {
    facts_.resize(graph_.values.size());
    return facts_[id];
  }

  ValueId resolve(ValueId id) {
    while (id != kNoValue && facts(id).replacement != kNoValue) id = facts(id).replacement;
    return id;
  }

  bool any_input(const Node& node, auto&& has_property) {
    return std::ranges::any_of(node.inputs,
                               [&](ValueId id) { return id != kNoValue && has_property(graph_.values[id]); });
  }

  void define(ValueId id, Value value) {
    value.name = std::move(graph_.values[id].name);
    graph_.values[id] = std::move(value);
  }

  void add_inputs() {
    std::vector<Value> values = tracer_.inputs(*inputs_);
    for (size_t index = 0; index < values.size(); ++index) {
      define(graph_.inputs[index], std::move(values[index]));
      if (index < source_.freedoms.size() && source_.freedoms[index].is_known_early) read_input(index, true);
    }
  }

  ValueId read_input(size_t index, bool varies) {
    const ValueId input = graph_.inputs[index];
    const ValueId constant =
        graph_.add_value(tracer_.input_elements(index, (*inputs_)[index], graph_.values[input], varies));
    return facts(input).replacement = constant;
  }

  void keep(Node node, Stage stage) {
    require(std::ssize(graph_.nodes) < limits::kNodes, "the graph expands to more than {} nodes",
            limits::kNodes);
    graph_.nodes.push_back(std::move(node));
    stages_.push_back(stage);
  }

  void add(Node node) {
    for (ValueId& id : node.inputs) id = resolve(id);
    if (any_input(node, [](const Value& value) { return !value.type; })) {
      keep(std::move(node), Stage::Later);
    } else if (should_widen(node)) {
      add_widened(std::move(node));
    } else {
      add_typed(std::move(node));
    }
  }

  // Returns the outputs that stay wide, for add_widened.
  std::vector<size_t> add_typed(Node node) {
    const std::optional<Lowering> lowering = lower_reading_inputs(node);
    std::optional<Question> question =
        lowering ? question_for(graph_, node, *lowering, spare_bytes_) : std::nullopt;
    if (question == Question::Constants && !tracer_.has_room_to_fold(node, *lowering))
      question = Question::Types;
    if (!question) {
      keep(std::move(node), lowering ? Stage::Evaluated : Stage::Later);
    } else if (question == Question::Expansion) {
      const bool varies = tracer_.varies(*question, node, *lowering);
      splice(node, *lowering->expansion,
             varies ? tracer_.values(*question, node, *lowering) : std::vector<Value>());
    } else if (inputs_ != nullptr || question == Question::Constants) {
      add_answered(std::move(node), *question, *lowering);
    } else {
      keep(std::move(node), Stage::Later);
    }
    return lowering ? lowering->wide_outputs : std::vector<size_t>();
  }

  void add_answered(Node node, Question question, const Lowering& lowering) {
    if (lowering.parameters) {
      tracer_.pin_parsed(node, lowering);
      node.parameters = lowering.parameters;
      for (const std::string& name : lowering.parsed_attributes) node.attributes.erase(name);
    }
    std::vector<Value> values;
    if (tracer_.varies(question, node, lowering)) {
      values = tracer_.values(question, node, lowering);
    } else if (question == Question::Constants) {
      keep_much_read_recipes(node);
      values = fold(graph_, node, lowering, host_);
      if (values[0].recipe && !lowering.view_offset)
        spare_bytes_ -= std::min(spare_bytes_, values[0].type->bytes());
    } else {
      for (const TensorType& type : lowering.outputs) values.push_back({.type = type});
    }
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index] != kNoValue) define(node.outputs[index], std::move(values[index]));
    }
    if (question == Question::Constants) return;
    // Transposes of unit axes stay as they are, since they still say where the axes went.
    if (only_reshapes(graph_, node, lowering) && node.op != "Transpose")
      node = {.op = "View", .inputs = {node.inputs[0]}, .outputs = node.outputs, .origins = node.origins};
    keep(std::move(node), Stage::Now);
  }

  // Each fold would follow the recipe again.
  void keep_much_read_recipes(const Node& node) {
    constexpr int kMostFolds = 8;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && graph_.values[id].recipe && ++facts(id).folds == kMostFolds)
        graph_.values[id].constant = host_.resident(graph_.values[id]);
    }
  }

  // Nothing if the operator needs the elements of a value that is yet to be computed.
  std::optional<Lowering> lower_reading_inputs(Node& node) {
    while (true) {
      try {
        return lower(graph_, node, host_, /*shapes_only=*/true);
      } catch (const ValueNeeded& needed) {
        const size_t index = std::ranges::find(graph_.inputs, needed.value) - graph_.inputs.begin();
        if (index == graph_.inputs.size()) return std::nullopt;
        std::ranges::replace(node.inputs, needed.value, read_input(index, false));
      }
    }
  }

  // `constants`, unless empty, take the places of the body's own.
  void splice(const Node& node, const Graph& body, std::vector<Value> constants) {
    require(++depth_ <= 4 * limits::kNesting, "operators are defined by one another too deeply");
    constexpr ValueId kUnmapped = -2;
    ValueIds mapped(body.values.size(), kUnmapped);
    for (size_t id = 0, next = 0; next < constants.size(); ++id) {
      if (body.values[id].constant) mapped[id] = graph_.add_value(std::move(constants[next++]));
    }
    const size_t skipped = node.inputs.size() - body.inputs.size();
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      if (body.inputs[index] != kNoValue) mapped[body.inputs[index]] = node.inputs[skipped + index];
    }
    const auto map = [&](ValueId id) {
      if (id == kNoValue) return id;
      if (mapped[id] == kUnmapped) {
        const Tensor* constant = body.constant(id);
        mapped[id] = constant != nullptr ? graph_.add_constant(*constant) : graph_.add_value();
      }
      return mapped[id];
    };

    for (const Node& inner : body.nodes) {
      Node copy = inner;
      std::ranges::transform(copy.inputs, copy.inputs.begin(), map);
      std::ranges::transform(copy.outputs, copy.outputs.begin(), map);
      // The nodes of a branch keep their own names; those that only spell out an operator take its name.
      if (!inner.origins.empty() && node.op == "If") {
        with_context([&] { return describe(inner); }, [&] { add(std::move(copy)); });
      } else {
        copy.origins = node.origins;
        add(std::move(copy));
      }
    }
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const ValueId output = node.outputs[index];
      if (output == kNoValue) continue;
      const ValueId result = resolve(map(body.outputs[index]));
      require(result != kNoValue, "output {} cannot be computed from these inputs", index);
      facts(output).replacement = result;
      if (graph_.values[result].name.empty()) graph_.values[result].name = graph_.values[output].name;
    }
    --depth_;
  }

  // Halves are computed with as float32, and stay so from node to node. Each result is also narrowed, for
  // whatever needs the half itself; if nothing does, that node is dead.

  bool should_widen(const Node& node) {
    if (!any_input(node, is_half_tensor)) return false;
    const Operator& row = operator_of(node);
    const bool has_wide_form =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && facts(id).is_narrowed; });
    if (row.is(WidensHalves) || node.op == "Cast") return row.is(WidensHalves) || has_wide_form;
    // Types that do not match are the operator's to refuse.
    const DataType first = first_float_type(node);
    if (any_input(node, [&](const Value& value) {
          return is_float(value.type->dtype) && value.type->dtype != first;
        }))
      return false;
    return row.is(Moves) || row.is(Copies) ? has_wide_form : row.is(Elementwise) && node.op != "BitCast";
  }

  // Results take this type: Pow(float32, float16) is float32.
  DataType first_float_type(const Node& node) const {
    for (const ValueId id : node.inputs) {
      const DataType dtype = id != kNoValue ? graph_.type(id).dtype : DataType::Undefined;
      if (is_float(dtype) && size_of(dtype) > 1) return dtype;
    }
    return DataType::Undefined;
  }

  ValueId widen(ValueId id, const Node& reader) {
    const bool must_round = facts(id).is_narrowed && is_comparison(reader);
    if (facts(id).wide != kNoValue && !must_round) return facts(id).wide;
    const ValueId wide = graph_.add_value();
    add_typed({.op = "Cast",
               .inputs = {id},
               .outputs = {wide},
               .attributes = {{"to", static_cast<int64_t>(DataType::Float32)}},
               .origins = reader.origins});
    return must_round ? resolve(wide) : facts(id).wide = resolve(wide);
  }

  void add_widened(Node node) {
    const DataType result_type = first_float_type(node);
    for (ValueId& id : node.inputs) {
      if (id != kNoValue && is_half_tensor(graph_.values[id])) id = widen(id, node);
    }
    if (node.op == "Cast") return add(std::move(node));
    const ValueIds outputs = node.outputs;
    for (ValueId& id : node.outputs) {
      if (id != kNoValue) id = graph_.add_value();
    }
    const std::vector<size_t> stay_wide = add_typed(node);
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (outputs[index] == kNoValue) continue;
      const bool narrows = is_half(result_type) && std::ranges::find(stay_wide, index) == stay_wide.end();
      const auto to = static_cast<int64_t>(narrows ? result_type : DataType::Float32);
      add({"Narrow", {node.outputs[index]}, {outputs[index]}, {{"to", to}}, kLatestOpset, 0, node.origins});
      const ValueId wide = resolve(node.outputs[index]);
      const ValueId narrow = resolve(outputs[index]);
      if (narrows && narrow != wide && graph_.values[narrow].type)
        facts(narrow) = {.wide = wide, .is_narrowed = true};
    }
  }

  const Graph& source_;
  const Tensors* inputs_;
  Host& host_;
  size_t spare_bytes_;  // for weights that a model makes of next to nothing
  int depth_ = 0;

  Graph graph_;
  Tracer tracer_;
  std::vector<Facts> facts_;
  std::vector<Stage> stages_;
};

}  // namespace

Specialised specialise(const Graph& graph, const Tensors& inputs, const Generality& generality, Trace& trace,
                       Host& host) {
  return Specialiser(graph, &inputs, generality, trace, host).run();
}

Graph fold_constants(const Graph& graph, Host& host) {
  Trace unused;
  Graph folded = Specialiser(graph, nullptr, {}, unused, host).run().graph;
  remove_dead_nodes(folded);
  return folded;
}

}  // namespace onnxrun
