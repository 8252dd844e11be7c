// Small pieces of graph that the expansions of ONNX Runtime's operators share. None reads a size, so that
// sizes may stay symbolic.
#pragma once

#include "ops/expansion.h"

namespace onnxrun {

// `value` plus an input that may be left out.
inline ValueId plus(Expansion& e, ValueId value, ValueId addend) {
  return addend == kNoValue ? value : e("Add", {value, addend});
}

// In which 0 copies a size and -1 takes the rest.
inline ValueId reshaped(Expansion& e, ValueId value, const Ints& pattern) {
  return e("Reshape", {value, e.ints(pattern)});
}

inline ValueId unsqueezed(Expansion& e, ValueId value, const Ints& axes) {
  return e("Unsqueeze", {value, e.ints(axes)});
}

inline ValueId sliced(Expansion& e, ValueId value, int64_t axis, Range range) {
  return e("Slice", {value, e.ints({range.begin}), e.ints({range.end}), e.ints({axis})});
}

// As an int64 scalar.
inline ValueId size_along(Expansion& e, ValueId value, int64_t axis) {
  return e("Gather", {e("Shape", {value}), e.scalar(axis, DataType::Int64)});
}

// 0, 1, ... count - 1.
inline ValueId counting(Expansion& e, ValueId count) {
  return e("Range", {e.scalar(0, DataType::Int64), count, e.scalar(1, DataType::Int64)});
}

inline ValueIds all_inputs(const OpContext& op, const Expansion& e) {
  ValueIds inputs;
  for (size_t index = 0; index < op.input_count(); ++index) inputs.push_back(e.input(index));
  return inputs;
}

// Fails unless the node has these inputs.
inline void require_inputs(const OpContext& op, std::initializer_list<size_t> indices) {
  for (const size_t index : indices) require(op.has_input(index), "input {} is missing", index);
}

inline void require_rank(const OpContext& op, size_t index, std::string_view name, int64_t rank) {
  require(op.rank(index) == rank, "{} must have {} dimensions, but has {}", name, rank, op.rank(index));
}

}  // namespace onnxrun
