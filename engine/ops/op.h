// How an operator is written: one function that reads a node through an OpContext, checks it, states its
// outputs and says how to compute them.
//
//   void trilu(OpContext& op) {
//     const bool upper = op.attribute<int64_t>("upper", 1) != 0;
//     require(op.rank(0) >= 2, "the input must have at least 2 dimensions, but has the shape {}",
//             op.shape(0));
//     op.output(op.type(0));
//     op.run("trilu", [=](const Buffers& io) { ... });
//   }
//   const OperatorRows kRows{{"Trilu", 14, 2, trilu}};
//
// The function is called to learn the shapes, and again, if the node survives rewriting, for its kernel; both
// happen anew for each shape, so it should take microseconds. It ends in one of run, view, result, evaluate
// or expand.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "ops/host.h"
#include "ops/kernel.h"
#include "ops/table.h"

namespace onnxrun {

class OpContext {
 public:
  OpContext(const Graph& graph, const Node& node, Host& host, bool shapes_only);

  const Node& node() const { return node_; }
  int opset() const { return node_.opset; }
  const Options& options() const { return host_.options(); }

  // The node's parameters. `parse` makes them the first time, and the model is compiled again if
  // a size or an element that it reads changes. Rewrites match on them and make nodes of them, so
  // ops/parameters.h has those that they know.
  template <class T, class Parse>
  const T& parameters(const Parse& parse) {
    if (const T* parsed = node_.as<T>()) return *parsed;
    if (!lowering_.parameters) parse_with([&] { return Parameters::of<T>(parse()); });
    return *lowering_.parameters.as<T>();
  }

  // Attributes. One that the function has not asked for is an error, so read them all first.

  template <class T>
  const T& attribute(std::string_view name) {
    ignore(name);
    return node_.attributes.get<T>(name);
  }
  template <class T>
  T attribute(std::string_view name, T fallback) {
    return node_.attributes.has(name) ? attribute<T>(name) : std::move(fallback);
  }
  bool has_attribute(std::string_view name) const { return node_.attributes.has(name); }
  bool flag(std::string_view name, bool fallback = false) { return attribute<int64_t>(name, fallback) != 0; }
  // The position of a string attribute among `choices`, of which the first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // An axis of a tensor of that rank, made non-negative.
  int64_t axis(int64_t rank, int64_t fallback) { return normalize_axis(attribute("axis", fallback), rank); }
  void ignore(std::string_view name);

  // Inputs. Asking about one that is left out is an error, and so is asking for the shape of a sequence.

  size_t input_count() const { return node_.inputs.size() - node_.captures; }
  bool has_input(size_t index) const { return index < input_count() && node_.inputs[index] != kNoValue; }
  Kind kind(size_t index) const;
  const TensorType& type(size_t index) const;
  DataType dtype(size_t index) const { return tensor_type(index).dtype; }
  const Shape& shape(size_t index) const { return type(index).shape; }
  int64_t rank(size_t index) const { return tensor_type(index).rank(); }
  int64_t count(size_t index) const { return type(index).count(); }
  // The type that those of the inputs in [begin, end) that are present must share.
  DataType common_dtype(size_t begin = 0, size_t end = SIZE_MAX) const;

  // The elements of an input. If they are not known when the shapes are, the graph is cut before this node,
  // so ask only for what decides a shape, or after is_constant.

  bool is_constant(size_t index) const { return has_input(index) && input(index).is_constant(); }
  // A constant that does not follow from sizes, and so is the same on every call.
  bool is_fixed(size_t index) const { return has_input(index) && graph_.is_fixed(node_.inputs[index]); }
  Tensor value(size_t index) const;
  Ints ints(size_t index) const;                    // of any integer type
  std::vector<double> doubles(size_t index) const;  // of any numeric type
  int64_t int_scalar(size_t index) const;           // the only element
  double double_scalar(size_t index) const;
  // A list that was the attribute `name` before `opset` and is an input since; nothing if it is left out.
  std::optional<Ints> ints_moved_to_input(std::string_view name, int opset, size_t index);

  // Outputs, stated in order. State those that the node leaves out too; stating more than it has does no
  // harm.

  size_t output_count() const { return node_.outputs.size(); }
  bool wants_output(size_t index) const { return index < output_count() && node_.outputs[index] != kNoValue; }
  void output(TensorType type);
  void output(DataType dtype, Shape shape) { output({dtype, std::move(shape)}); }

  // True once the outputs are stated if no kernel is wanted, as is always so when they are all empty. Return
  // then, before costly preparation, but after every check and after `divisible`.
  bool shapes_only() const;

  // The ways to finish.

  // `name` is what `inspect --plan` and `bench --profile` show.
  void run(std::string name, Kernel kernel);
  // The same for a `[=]<class T>(const Buffers&)` and the T among `List` that `dtype` names.
  template <class List, class Generic>
  void run(DataType dtype, std::string name, const Generic& generic) {
    List::dispatch(dtype, [&]<class T>() {
      run(name, [generic](const Buffers& io) { generic.template operator()<T>(io); });
    });
  }
  // The only output is the bytes of input 0 from `byte_offset` on. It costs nothing.
  void view(Shape shape, size_t byte_offset = 0);
  // The next output is known already.
  void result(Tensor tensor);
  // The only output lists the sizes of these axes of input 0.
  void measure(Range axes);
  // For outputs whose shapes depend on data, and for sequences and optionals; state no outputs. The evaluator
  // gets every input, captures last, with None for those left out. The graph is cut here.
  void evaluate(Evaluator evaluator);
  // Replaces the node by `body`, whose inputs stand for the node's last inputs. See also Expansion.
  void expand(Graph body) { expand(std::make_shared<const Graph>(std::move(body))); }
  void expand(GraphPtr body);

  // More about a kernel.

  void scratch(size_t bytes) { lowering_.scratch_bytes = bytes; }
  void flops(double count) { lowering_.flops = count; }
  // The kernel is still right if output 0 is given the very memory of this input, when their sizes are equal.
  void in_place(size_t input) { lowering_.in_place_inputs.push_back(input); }
  // Output 0 is the inputs' bytes, each at its offset. An input may then have been computed in its place, and
  // the kernel must skip those that it finds there.
  void made_of_inputs(std::vector<size_t> byte_offsets) { lowering_.part_offsets = std::move(byte_offsets); }
  // The kernel copes with this input at any address, which saves a copy of large weights.
  void reads_unaligned(size_t input) { lowering_.unaligned_inputs.push_back(input); }
  // With Trait::WidensHalves, this float32 output is not narrowed again.
  void keep_wide(size_t output) { lowering_.wide_outputs.push_back(output); }

  // Lets transposes sink below the node. `rule(layout)` gives an optional Relaid.
  template <class Rule>
  void any_layout(Rule rule, LayoutRule::Wish wish = LayoutRule::Wish::FollowsInput) {
    if (shapes_only_) lowering_.layout = {wish, std::move(rule)};
  }
  // Lets the node take over the additions, the activation or the pool that follow it.
  void takes_epilogue(Epilogue epilogue) { lowering_.epilogue = std::move(epilogue); }

  // Lets the node run band by band or frame by frame.
  template <class Divide>
  void divisible(Divide divider) {
    if (shapes_only_) lowering_.divider = std::move(divider);
  }
  // The common case: along these axes of output 0, each row needs only the same row of these inputs. Inputs
  // line up with the output from the last axis, as in broadcasting, and are passed whole where they are
  // broadcast.
  void divisible_along(Ints axes, const std::vector<size_t>& inputs);

  // What `make(const Tensor&)` makes of a constant input, which may be unaligned: read it as UnalignedFloat.
  // Every plan shares the result, so `form` must name all else that it depends on. The kernel's own pointer
  // to that input is null, and the file's pages are released.
  template <class T, class Make>
  std::shared_ptr<const T> packed(size_t index, const std::string& form, const Make& make) {
    return std::static_pointer_cast<const T>(
        host_.pack(take_weights(index), form,
                   [&](const Tensor& weights) { return std::make_shared<const T>(make(weights)); }));
  }

  // A graph attribute, ready to run on its own inputs followed by the node's captures. Captures that are
  // fixed become its own constants, so that it can pack them, and reach the evaluator as None.
  Trip subgraph(std::string_view name);

  // For the operators that rewrites make.

  const TensorType& planned_output() const { return graph_.type(node_.outputs[0]); }
  OpContext inner(const Graph& graph, const Node& node) const { return {graph, node, host_, true}; }

  // For the specialiser: checks that the function left nothing out.
  Lowering finish();

 private:
  const Value& input(size_t index) const;
  const TensorType& tensor_type(size_t index) const;
  const Value& take_weights(size_t index);
  void parse_with(const std::function<Parameters()>& parse);

  const Graph& graph_;
  const Node& node_;
  Host& host_;
  bool shapes_only_;
  bool is_parsing_ = false;
  std::vector<bool> attribute_read_;
  mutable std::vector<uint8_t> readings_;
  Lowering lowering_;
};

// Calls the node's operator. All its inputs must have types.
Lowering lower(const Graph& graph, const Node& node, Host& host, bool shapes_only);

}  // namespace onnxrun
