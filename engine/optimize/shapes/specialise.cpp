#include "optimize/shapes/specialise.h"

#include <algorithm>

#include "core/convert.h"
#include "core/limits.h"
#include "core/system/deadline.h"
#include "ops/op.h"
#include "optimize/shapes/evaluate.h"

namespace onnxrun {
namespace {

using Stage = Specialised::Stage;

class Specialiser {
 public:
  // Without `inputs`, nothing is known of them.
  Specialiser(const Graph& source, const Tensors* inputs, Host& host)
      : source_(source), inputs_(inputs), host_(host), fold_budget_(host.options().memory_limit / 4) {}

  Specialised run() && {
    for (const Value& value : source_.values) {
      graph_.add_value({value.name, value.constant ? value.type : std::nullopt, value.constant});
    }
    graph_.inputs = source_.inputs;
    graph_.declared_outputs = source_.declared_outputs;
    for (size_t index = 0; inputs_ != nullptr && index < inputs_->size(); ++index) {
      graph_.values[graph_.inputs[index]].type = (*inputs_)[index].type();
    }
    for (const Node& node : source_.nodes) {
      with_context([&] { return describe(node); }, [&] { add(node); });
      check_deadline();
    }
    for (const ValueId id : source_.outputs) graph_.outputs.push_back(resolve(id));
    return {std::move(graph_), std::move(stages_), std::move(pinned_)};
  }

 private:
  ValueId& replacement(ValueId id) {
    replacements_.resize(graph_.values.size(), kNoValue);
    return replacements_[id];
  }

  ValueId resolve(ValueId id) {
    while (id != kNoValue && replacement(id) != kNoValue) id = replacement(id);
    return id;
  }

  bool all_inputs(const Node& node, auto&& has_property) {
    return std::ranges::all_of(node.inputs,
                               [&](ValueId id) { return id == kNoValue || has_property(graph_.values[id]); });
  }

  void keep(Node node, Stage stage) {
    require(std::ssize(graph_.nodes) < limits::kNodes, "the graph expands to more than {} nodes",
            limits::kNodes);
    graph_.nodes.push_back(std::move(node));
    stages_.push_back(stage);
  }

  void add(Node node) {
    for (ValueId& id : node.inputs) id = resolve(id);
    if (!all_inputs(node, [](const Value& value) { return value.type.has_value(); })) {
      keep(std::move(node), Stage::Later);
    } else if (operator_of(node).is(WidensHalves) &&
               !all_inputs(node, [](const Value& value) { return !is_half_tensor(value); })) {
      add_widened(std::move(node));
    } else {
      add_typed(std::move(node));
    }
  }

  static bool is_half_tensor(const Value& value) {
    return value.type->kind == Kind::Tensor && is_half(value.type->dtype);
  }

  // Returns the outputs that stay wide, for add_widened.
  std::vector<size_t> add_typed(Node node) {
    std::optional<Lowering> lowering = lower_pinning_inputs(node);
    if (!lowering) {
      keep(std::move(node), Stage::Later);
      return {};
    }
    if (lowering->expansion) {
      splice(node, *lowering->expansion);
    } else if (!lowering->results.empty()) {
      set_constants(node, lowering->results);
    } else if (should_fold(node, *lowering)) {
      set_constants(node, fold(node, *lowering));
    } else if (lowering->evaluator) {
      keep(std::move(node), Stage::Evaluated);
    } else {
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        if (node.outputs[index] != kNoValue)
          graph_.values[node.outputs[index]].type = lowering->outputs[index];
      }
      keep(std::move(node), Stage::Now);
    }
    return lowering->wide_outputs;
  }

  // Nothing if the operator needs the elements of a value that is yet to be computed.
  std::optional<Lowering> lower_pinning_inputs(Node& node) {
    while (true) {
      try {
        return lower(graph_, node, host_, /*shapes_only=*/true);
      } catch (const ValueNeeded& needed) {
        const size_t index = std::ranges::find(graph_.inputs, needed.value) - graph_.inputs.begin();
        if (index == graph_.inputs.size()) return std::nullopt;
        const ValueId constant = graph_.add_constant((*inputs_)[index].clone());
        replacement(needed.value) = constant;
        std::ranges::replace(node.inputs, needed.value, constant);
        pinned_.push_back(index);
      }
    }
  }

  bool should_fold(const Node& node, const Lowering& lowering) {
    if (operator_of(node).is(Random)) return false;
    if (!all_inputs(node, [](const Value& value) { return value.constant.has_value(); })) return false;
    if (lowering.view_offset) return true;

    size_t read = 0;
    size_t made = 0;
    for (const ValueId id : node.inputs) read += id == kNoValue ? 0 : graph_.type(id).bytes();
    for (const TensorType& type : lowering.outputs) made += type.bytes();
    // Each plan would hold its own copy, so a result far larger than its sources is better made on each run.
    constexpr size_t kSmall = size_t{4} << 20;
    if (inputs_ != nullptr && made > std::max(kSmall, 4 * read)) return false;
    if (made > fold_budget_) return false;
    fold_budget_ -= made;
    return true;
  }

  // Every plan that takes a branch of an If folds it anew, but shares the weights that it transposes.
  Tensors fold(const Node& node, const Lowering& lowering) {
    const auto evaluate = [&] { return evaluate_constant_node(graph_, node, host_); };
    if (inputs_ == nullptr || node.op != "Transpose" || lowering.view_offset) return evaluate();
    const auto shared = host_.pack(*graph_.constant(node.inputs[0]),
                                   format("transposed by {}", node.attributes.get("perm", Ints())),
                                   [&] { return std::make_shared<const Tensors>(evaluate()); });
    return *static_cast<const Tensors*>(shared.get());
  }

  void set_constants(const Node& node, const Tensors& results) {
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index] == kNoValue) continue;
      Value& value = graph_.values[node.outputs[index]];
      value.type = results[index].type();
      value.constant = results[index];
    }
  }

  void splice(const Node& node, const Graph& body) {
    require(++depth_ <= 4 * limits::kNesting, "operators are defined by one another too deeply");
    constexpr ValueId kUnmapped = -2;
    ValueIds mapped(body.values.size(), kUnmapped);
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
      replacement(output) = result;
      if (graph_.values[result].name.empty()) graph_.values[result].name = graph_.values[output].name;
    }
    --depth_;
  }

  ValueId widen(ValueId id, const Node& reader) {
    if (const Tensor* constant = graph_.constant(id)) {
      const auto wide = host_.pack(*constant, "float32", [&] {
        return std::make_shared<const Tensor>(convert(constant->aligned(), DataType::Float32));
      });
      return graph_.add_constant(*static_cast<const Tensor*>(wide.get()));
    }
    const ValueId wide = graph_.add_value();
    add({"Cast",
         {id},
         {wide},
         {{"to", static_cast<int64_t>(DataType::Float32)}},
         kLatestOpset,
         0,
         reader.origins});
    return resolve(wide);
  }

  void add_widened(Node node) {
    // Results take the type of the first float input: Pow(float32, float16) is float32.
    const DataType result_type = graph_
                                     .type(*std::ranges::find_if(node.inputs,
                                                                 [&](ValueId id) {
                                                                   return id != kNoValue &&
                                                                          is_float(graph_.type(id).dtype) &&
                                                                          size_of(graph_.type(id).dtype) > 1;
                                                                 }))
                                     .dtype;
    for (ValueId& id : node.inputs) {
      if (id != kNoValue && is_half_tensor(graph_.values[id])) id = widen(id, node);
    }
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
    }
  }

  const Graph& source_;
  const Tensors* inputs_;
  Host& host_;
  size_t fold_budget_;
  int depth_ = 0;

  Graph graph_;
  ValueIds replacements_;
  std::vector<Stage> stages_;
  std::vector<size_t> pinned_;
};

}  // namespace

Specialised specialise(const Graph& graph, const Tensors& inputs, Host& host) {
  return Specialiser(graph, &inputs, host).run();
}

Graph fold_constants(const Graph& graph, Host& host) {
  Graph folded = Specialiser(graph, nullptr, host).run().graph;
  remove_dead_nodes(folded);
  return folded;
}

}  // namespace onnxrun
