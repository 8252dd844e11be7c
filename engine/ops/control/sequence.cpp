// Sequences of tensors.
#include <algorithm>

#include "core/convert.h"
#include "ops/control/body.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

// Finishes an operator that has one output, `function(inputs)`.
template <class Function>
void evaluate_one(OpContext& op, Function function) {
  require(op.output_count() == 1, "the node has {} outputs, but the operator gives 1", op.output_count());
  op.evaluate([function = std::move(function)](const Tensors& inputs) { return Tensors{function(inputs)}; });
}

void check_sequence(const OpContext& op) {
  require(op.kind(0) == Kind::Sequence, "input 0 must be a sequence");
}

void check_position(const OpContext& op, size_t input) {
  require(is_signed_integer(op.dtype(input)) && op.count(input) == 1,
          "the position must be a single integer, but is {}", op.type(input));
}

// A negative position counts from the end. `may_be_end` allows the one just past the last element.
int64_t position_in(const Tensors& elements, const Tensor& position, bool may_be_end = false) {
  const int64_t length = std::ssize(elements);
  const int64_t index = values_as<int64_t>(position)[0];
  if (index < -length || index > (may_be_end ? length : length - 1)) {
    fail(Fault::Run, "the position {} is out of range for a sequence of length {}", index, length);
  }
  return index < 0 ? index + length : index;
}

Tensor sequence_of(Tensors elements, DataType dtype_if_empty) {
  const DataType dtype = elements.empty() ? dtype_if_empty : elements[0].dtype();
  for (const Tensor& element : elements) {
    require(element.kind() == Kind::Tensor && element.dtype() == dtype, "a sequence of {} cannot hold {}",
            dtype, element.type());
  }
  return Tensor::sequence(dtype, std::move(elements));
}

void sequence_empty(OpContext& op) {
  const DataType dtype = data_type_from_onnx(op.attribute("dtype", static_cast<int64_t>(DataType::Float32)));
  evaluate_one(op, [dtype](const Tensors&) { return Tensor::sequence(dtype, {}); });
}

void sequence_construct(OpContext& op) {
  evaluate_one(op, [dtype = op.common_dtype()](const Tensors& inputs) { return sequence_of(inputs, dtype); });
}

void sequence_length(OpContext& op) {
  check_sequence(op);
  evaluate_one(op,
               [](const Tensors& inputs) { return Tensor::scalar<int64_t>(inputs[0].elements().size()); });
}

void sequence_at(OpContext& op) {
  check_sequence(op);
  check_position(op, 1);
  evaluate_one(op, [](const Tensors& inputs) {
    const Tensors& elements = inputs[0].elements();
    return elements[position_in(elements, inputs[1])];
  });
}

void sequence_insert(OpContext& op) {
  check_sequence(op);
  const bool appends = !op.has_input(2);
  if (!appends) check_position(op, 2);
  evaluate_one(op, [appends, dtype = op.dtype(1), limit = op.options().memory_limit](const Tensors& inputs) {
    Tensors elements = inputs[0].elements();
    const int64_t position = appends ? std::ssize(elements) : position_in(elements, inputs[2], true);
    elements.insert(elements.begin() + position, inputs[1]);
    int64_t bytes = 0;
    for (const Tensor& element : elements) bytes = checked_add(bytes, element.bytes());
    check_memory("the sequence", bytes, limit);
    return sequence_of(std::move(elements), dtype);
  });
}

void sequence_erase(OpContext& op) {
  check_sequence(op);
  const bool erases_last = !op.has_input(1);
  if (!erases_last) check_position(op, 1);
  evaluate_one(op, [erases_last](const Tensors& inputs) {
    Tensors elements = inputs[0].elements();
    const Tensor position = erases_last ? Tensor::scalar<int64_t>(-1) : inputs[1];
    elements.erase(elements.begin() + position_in(elements, position));
    return Tensor::sequence(inputs[0].dtype(), std::move(elements));
  });
}

std::vector<Range> chunks(int64_t length, int64_t size, size_t memory_limit) {
  constexpr int64_t kBytesPerTensor = 256;
  require(size > 0, "split is {}, but must be positive", size);
  const int64_t count = ceil_div(length, size);
  check_memory("the sequence", count * kBytesPerTensor, memory_limit);
  std::vector<Range> ranges;
  for (int64_t i = 0; i < count; ++i) ranges.push_back({i * size, i + 1 == count ? length : (i + 1) * size});
  return ranges;
}

void split_to_sequence(OpContext& op) {
  const int64_t axis = op.axis(op.rank(0), 0);
  const bool has_split = op.has_input(1);
  const bool keeps_axis = op.flag("keepdims", true) || has_split;
  if (has_split) {
    require(is_integer(op.dtype(1)) && op.rank(1) <= 1,
            "split must be an integer or a list of them, but is {}", op.type(1));
  }
  evaluate_one(op, [=, limit = op.options().memory_limit](const Tensors& inputs) {
    const Tensor& whole = inputs[0];
    const int64_t length = whole.shape()[axis];
    const Ints sizes = has_split ? values_as<int64_t>(inputs[1]) : Ints{1};
    const bool is_list = has_split && inputs[1].rank() == 1;
    Tensors parts;
    for (const Range& range : is_list ? split_ranges(sizes, length) : chunks(length, sizes[0], limit)) {
      const Tensor part = slice_along(whole, axis, range);
      parts.push_back(keeps_axis ? part : part.reshaped(without_axis(part.shape(), axis)));
    }
    return Tensor::sequence(whole.dtype(), std::move(parts));
  });
}

void concat_from_sequence(OpContext& op) {
  check_sequence(op);
  const int64_t given_axis = op.attribute<int64_t>("axis");
  const bool stacks = op.flag("new_axis");
  evaluate_one(op, [=, limit = op.options().memory_limit](const Tensors& inputs) {
    const Tensors& elements = inputs[0].elements();
    if (elements.empty()) fail(Fault::Run, "the sequence is empty, so the result has no shape");
    const int64_t rank = elements[0].rank();
    const int64_t axis = normalize_axis(given_axis, stacks ? rank + 1 : rank);
    std::vector<TensorType> types;
    std::vector<const std::byte*> parts;
    for (const Tensor& element : elements) {
      require(element.rank() == rank, "{} cannot be joined to {}", element.type(), elements[0].type());
      types.push_back({element.dtype(), stacks ? with_axis(element.shape(), axis, 1) : element.shape()});
      parts.push_back(element.data());
    }
    std::vector<const TensorType*> part_types;
    for (const TensorType& part : types) part_types.push_back(&part);
    const TensorType type = concatenated_type(part_types, axis);
    check_memory("the result", type.bytes(), limit);
    Tensor joined = Tensor::uninitialized(type.dtype, type.shape);
    concatenation(part_types, axis)(parts, joined.mutable_data());
    return joined;
  });
}

void sequence_map(OpContext& op) {
  check_sequence(op);
  const size_t input_count = op.input_count();
  op.evaluate([=, body = Body(op, input_count), output_count = op.output_count(),
               limit = op.options().memory_limit](const Tensors& inputs) {
    const auto operands = std::span(inputs).first(input_count);
    const size_t length = inputs[0].elements().size();
    for (const Tensor& operand : operands) {
      if (operand.kind() != Kind::Sequence || operand.elements().size() == length) continue;
      fail(Fault::Run, "the sequences must be equally long, but have {} and {} elements", length,
           operand.elements().size());
    }
    const auto run_trip = body.trips(inputs);
    std::vector<Tensors> mapped(output_count);
    int64_t bytes = 0;
    for (size_t position = 0; position < length; ++position) {
      Tensors arguments;
      for (const Tensor& operand : operands) {
        arguments.push_back(operand.kind() == Kind::Sequence ? operand.elements()[position] : operand);
      }
      const Tensors results = run_trip(std::move(arguments));
      for (size_t i = 0; i < output_count; ++i) {
        mapped[i].push_back(results[i]);
        bytes += results[i].bytes();
      }
      check_memory("the sequences", bytes, limit);
    }
    Tensors outputs;
    for (size_t i = 0; i < output_count; ++i) {
      outputs.push_back(sequence_of(std::move(mapped[i]), body.declared_output(i).dtype));
    }
    return outputs;
  });
}

const OperatorRows kRows{
    {"ConcatFromSequence", 11, 1, concat_from_sequence},
    {"SequenceAt", 11, 2, sequence_at},
    {"SequenceConstruct", 11, kVariadic, sequence_construct},
    {"SequenceEmpty", 11, 0, sequence_empty},
    {"SequenceErase", 11, 2, sequence_erase},
    {"SequenceInsert", 11, 3, sequence_insert},
    {"SequenceLength", 11, 1, sequence_length},
    {"SequenceMap", 17, kVariadic, sequence_map},
    {"SplitToSequence", 11, 2, split_to_sequence},
};

}  // namespace
}  // namespace onnxrun
