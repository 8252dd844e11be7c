// Makes the specialiser's answers hold for other sizes. An operator's shape rule is its ordinary function:
// the trace calls it again, once for all the nodes that put the same question to it.
#pragma once

#include <map>
#include <unordered_map>

#include "optimize/shapes/answer.h"
#include "optimize/shapes/guess.h"

namespace onnxrun {

// How much a compilation leaves open.
struct Generality {
  std::vector<Ints> axes;    // of each input, unless empty
  bool elements = false;     // of the inputs that decide shapes
  bool is_cautious = false;  // see Guesser
};

class Tracer {
 public:
  Tracer(const Graph& graph, Trace& trace, Host& host, const Generality& generality)
      : graph_(graph), trace_(trace), host_(host), generality_(generality) {}

  // The values of the inputs. This comes first.
  std::vector<Value> inputs(const Tensors& given);
  // The constant that stands for an input whose elements are needed.
  Value input_elements(size_t index, const Tensor& given, const Value& input, bool varies);

  // Whether what the function has said may be different on another call.
  bool varies(Question question, const Node& node, const Lowering& lowering) const;
  // False if the node's results are better computed on each run than kept by the trace.
  bool has_room_to_fold(const Node& node, const Lowering& lowering) const;
  // Assumes that what the node's parameters were made of stays as it is.
  void pin_parsed(const Node& node, const Lowering& lowering);
  // A value for each part of the answer, for a node that varies.
  std::vector<Value> values(Question question, const Node& node, const Lowering& lowering);

 private:
  struct Part;
  struct Precedent {
    std::shared_ptr<const Graph> excerpt;
    std::vector<Value> values;
  };

  std::optional<Dims> elements_of(const Value& value) const;
  Value list_of(const TensorType& type, const Dims& elements);
  std::optional<Value> moved_sizes(const Node& node, const Lowering& lowering);

  std::vector<Operand> operands_of(Question question, const Lowering& lowering, const Graph& excerpt);
  std::optional<Answer> probe(const Graph& excerpt, const Answer& sample);
  std::vector<Part> guess(Question question, const Graph& excerpt, const Lowering& lowering,
                          const Answer& sample);
  std::vector<Value> record(Question question, const std::shared_ptr<Graph>& excerpt,
                            const Lowering& lowering);
  Value value_for(const Part& part);

  const Graph& graph_;
  Trace& trace_;
  Host& host_;
  const Generality& generality_;
  std::unordered_map<Slot, Dims> elements_;  // of the lists that vary
  std::map<Ints, Value> lists_;
  std::unordered_map<size_t, std::vector<Precedent>> precedents_;
};

}  // namespace onnxrun
