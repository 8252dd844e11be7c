// Scan runs its body along an axis of its inputs. In opset 8 it does so for each entry of a batch.
#include <algorithm>

#include "kernels/copy/strided_copy.h"
#include "ops/control/body.h"
#include "ops/control/stack.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

// An attribute with a number for each of `count` tensors, all 0 by default.
Ints one_for_each(OpContext& op, std::string_view name, size_t count) {
  Ints values = op.attribute(name, Ints(count, 0));
  require(values.size() == count, "{} is {}, but must have {} numbers", name, values, count);
  return values;
}

Ints read_directions(OpContext& op, std::string_view name, size_t count) {
  Ints directions = one_for_each(op, name, count);
  require(std::ranges::all_of(directions, [](int64_t direction) { return direction == 0 || direction == 1; }),
          "{} is {}, but may hold only 0 and 1", name, directions);
  return directions;
}

Tensor reversed(const Tensor& tensor) {
  if (tensor.count() == 0) return tensor;
  Ints strides = strides_of(tensor.shape());
  const int64_t size = size_of(tensor.dtype());
  const std::byte* last = tensor.data() + tensor.bytes() - strides[0] * size;
  strides[0] = -strides[0];
  Tensor result = Tensor::uninitialized(tensor.dtype(), tensor.shape());
  kernels::StridedCopy(tensor.shape(), strides, size)(last, result.mutable_data());
  return result;
}

// What both forms of the operator share. Their operands are the states and then the scanned tensors.
struct Scanner {
  Body body;
  size_t states;
  Ints backwards;
  size_t memory_limit;

  static Scanner read(OpContext& op, size_t operands, std::string_view directions) {
    const int64_t scanned = op.attribute<int64_t>("num_scan_inputs");
    require(scanned >= 1 && scanned <= static_cast<int64_t>(operands),
            "num_scan_inputs is {}, but must be from 1 to {}", scanned, operands);
    const size_t states = operands - scanned;
    require(states <= op.output_count(), "there are {} states, but the node has only {} outputs", states,
            op.output_count());
    return {Body(op, operands), states, read_directions(op, directions, scanned), op.options().memory_limit};
  }

  // Scans the first `length` rows. Gives the final states, and then the stacked outputs.
  Tensors operator()(const Tensors& operands, int64_t length, const Tensors& node_inputs) const {
    Tensors state(operands.begin(), operands.begin() + states);
    Stacks stacks;
    const auto run_trip = body.trips(node_inputs);
    for (int64_t trip = 0; trip < length; ++trip) {
      for (size_t i = 0; i < backwards.size(); ++i) {
        state.push_back(subtensor(operands[states + i], backwards[i] != 0 ? length - 1 - trip : trip));
      }
      state = run_trip(std::move(state));
      stacks.push(std::span(state).subspan(states));
      state.resize(states);
    }
    const auto trial = [&] { return run_trip(with_blank_rows(operands, states)); };
    const Tensors scans = length > 0 ? stacks.finish() : body.empty_stacks(states, trial);
    state.insert(state.end(), scans.begin(), scans.end());
    return state;
  }

  // Replaces the tensors from `first` on by zeros in the shape of one of their rows.
  Tensors with_blank_rows(Tensors tensors, size_t first) const {
    for (Tensor& tensor : std::span(tensors).subspan(first)) {
      tensor = zeros({tensor.dtype(), without_axis(tensor.shape(), 0)});
    }
    return tensors;
  }

  Tensor zeros(const TensorType& type) const {
    check_memory("a tensor of the scan", type.bytes(), memory_limit);
    return Tensor::zeros(type.dtype, type.shape);
  }
};

void check_length(const OpContext& op, size_t input, int64_t axis, int64_t length) {
  require(axis < op.rank(input) && op.shape(input)[axis] == length,
          "input {} is {}, but its axis {} must have the size {}", input, op.type(input), axis, length);
}

// Stacks the results for the entries of a batch, filling short scans up to `longest` with zeros.
Tensors stack_entries(const Scanner& scanner, std::vector<Tensors> entries, const Ints& lengths,
                      int64_t longest) {
  // An entry with no trips has only the declared shapes to offer.
  const Tensors model = entries[std::ranges::max_element(lengths) - lengths.begin()];
  Stacks stacks;
  for (Tensors& entry : entries) {
    for (size_t i = scanner.states; i < entry.size(); ++i) {
      const Shape row = without_axis(model[i].shape(), 0);
      const TensorType expected{model[i].dtype(), with_axis(row, 0, entry[i].shape()[0])};
      if (entry[i].shape()[0] != 0 && entry[i].type() != expected) {
        fail(Fault::Run, "output {} is {} for one entry of the batch, but {} for another", i, entry[i].type(),
             model[i].type());
      }
      Tensor padded = scanner.zeros({expected.dtype, with_axis(row, 0, longest)});
      kernels::copy_bytes(entry[i].data(), padded.mutable_data(), entry[i].bytes());
      entry[i] = padded;
    }
    stacks.push(std::exchange(entry, {}));
  }
  return stacks.finish();
}

void scan_batches(OpContext& op) {
  const size_t operands = std::max<size_t>(op.input_count(), 1) - 1;
  const Scanner scanner = Scanner::read(op, operands, "directions");
  require(op.rank(operands) >= 2, "a scanned input must have a batch axis and a sequence axis, but is {}",
          op.type(operands));
  const int64_t batch = op.shape(operands)[0];
  const int64_t longest = op.shape(operands)[1];
  for (size_t input = 1; input <= operands; ++input) {
    check_length(op, input, 0, batch);
    if (input > scanner.states) check_length(op, input, 1, longest);
  }
  const bool has_lengths = op.has_input(0);
  const TensorType lengths_type{DataType::Int64, {batch}};
  if (has_lengths) {
    require(op.type(0) == lengths_type, "sequence_lens must be {}, but is {}", lengths_type, op.type(0));
  }

  op.evaluate([=](const Tensors& inputs) {
    const Tensors whole(inputs.begin() + 1, inputs.begin() + 1 + operands);
    if (batch == 0) {
      const Tensors blank = scanner(scanner.with_blank_rows(whole, 0), 0, inputs);
      Tensors results = stack_entries(scanner, {blank}, {0}, longest);
      for (Tensor& result : results) result = slice_along(result, 0, {0, 0});
      return results;
    }
    check_memory("the batch", checked_mul(batch, (operands + 1) * sizeof(Tensor)), scanner.memory_limit);
    Ints lengths(batch, longest);
    if (has_lengths) std::ranges::copy(inputs[0].values<int64_t>(), lengths.begin());
    std::vector<Tensors> entries;
    for (const int64_t length : lengths) {
      if (length < 0 || length > longest) {
        fail(Fault::Run, "a sequence length is {}, but must be from 0 to {}", length, longest);
      }
      Tensors entry;
      for (const Tensor& tensor : whole) entry.push_back(subtensor(tensor, std::ssize(entries)));
      entries.push_back(scanner(entry, length, inputs));
    }
    return stack_entries(scanner, std::move(entries), lengths, longest);
  });
}

void scan(OpContext& op) {
  if (op.opset() < 9) return scan_batches(op);
  const size_t operands = op.input_count();
  const Scanner scanner = Scanner::read(op, operands, "scan_input_directions");
  const size_t states = scanner.states;
  const Ints output_axes = one_for_each(op, "scan_output_axes", op.output_count() - states);
  const Ints prepends = read_directions(op, "scan_output_directions", output_axes.size());
  Ints input_axes = one_for_each(op, "scan_input_axes", operands - states);
  for (size_t i = 0; i < input_axes.size(); ++i)
    input_axes[i] = normalize_axis(input_axes[i], op.rank(states + i));
  const int64_t length = op.shape(states)[input_axes[0]];
  for (size_t i = 1; i < input_axes.size(); ++i) check_length(op, states + i, input_axes[i], length);

  op.evaluate([=](const Tensors& inputs) {
    Tensors moved(inputs.begin(), inputs.begin() + operands);
    for (size_t i = 0; i < input_axes.size(); ++i) {
      moved[states + i] = move_axis(moved[states + i], input_axes[i], 0);
    }
    Tensors results = scanner(moved, length, inputs);
    for (size_t i = 0; i < output_axes.size(); ++i) {
      Tensor& stack = results[states + i];
      if (prepends[i] != 0) stack = reversed(stack);
      stack = move_axis(stack, 0, normalize_axis(output_axes[i], stack.rank()));
    }
    return results;
  });
}

const OperatorRows kRows{{"Scan", 8, kVariadic, scan}};

}  // namespace
}  // namespace onnxrun
