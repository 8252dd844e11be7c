// The operators that make or read maps: ZipMap, DictVectorizer and CastMap.
#include <algorithm>

#include "core/convert.h"
#include "ops/ml/labels.h"
#include "ops/ml/parsed_once.h"

namespace onnxrun::ml {
namespace {

void require_one_output(const OpContext& op) {
  require(op.output_count() == 1, "the node has {} outputs, but the operator gives 1", op.output_count());
}

Tensor read_class_labels(OpContext& op) {
  return read_labels(op, "classlabels_strings", "classlabels_int64s");
}

void zip_map(OpContext& op) {
  const auto keys = parsed_once(op, read_class_labels);
  require_one_output(op);
  require((op.rank(0) == 1 || op.rank(0) == 2) && op.shape(0).back() == keys->count(),
          "there are {} labels, so the input must be [rows, {}], but is {}", keys->count(), keys->count(),
          op.shape(0));
  op.evaluate([keys](const Tensors& inputs) -> Tensors {
    return {Tensor::map(*keys, inputs[0].reshaped({inputs[0].count() / keys->count(), keys->count()}))};
  });
}

// A row of `width` for each map, in which the values of key k go to `columns[k]`, unless that is negative.
Tensor spread(const Tensor& values, const Ints& columns, int64_t width) {
  const int64_t rows = values.rank() == 1 ? 1 : values.shape()[0];
  const int64_t size = size_of(values.dtype());
  Tensor table = Tensor::zeros(values.dtype(), {rows, width});
  const std::byte* value = values.data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t column : columns) {
      if (column >= 0) std::memcpy(table.mutable_data() + (row * width + column) * size, value, size);
      value += size;
    }
  }
  return table;
}

void require_map(const OpContext& op) {
  require_one_output(op);
  require(op.kind(0) == Kind::Map, "the input must be a map");
}

LabelIndex read_vocabulary(OpContext& op) {
  return LabelIndex(read_labels(op, "string_vocabulary", "int64_vocabulary"));
}

void dict_vectorizer(OpContext& op) {
  const auto vocabulary = parsed_once(op, read_vocabulary);
  require_map(op);
  op.evaluate([vocabulary](const Tensors& inputs) -> Tensors {
    const Tensor keys = inputs[0].keys().aligned();
    require(keys.dtype() == vocabulary->dtype() || keys.count() == 0,
            "the vocabulary is {}, but the map's keys are {}", vocabulary->dtype(), keys.dtype());
    Ints columns;
    for (int64_t i = 0; i < keys.count(); ++i) columns.push_back(vocabulary->find(keys.data(), i));
    return {spread(inputs[0].mapped(), columns, vocabulary->size())};
  });
}

// The position of each key in their sorted order.
Ints ranks_of(const Ints& keys) {
  Ints order = iota(std::ssize(keys));
  std::ranges::sort(order, {}, [&](int64_t index) { return keys[index]; });
  return inverse_permutation(order);
}

void cast_map(OpContext& op) {
  constexpr DataType kTypes[] = {DataType::Float32, DataType::String, DataType::Int64};
  const DataType dtype = kTypes[op.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  const bool keys_are_columns = op.choice("map_form", {"DENSE", "SPARSE"}) == 1;
  const auto width = op.attribute<int64_t>("max_map", 1);
  require(!keys_are_columns || (width > 0 && width <= op.options().memory_limit / size_of(dtype)),
          "a max_map of {} is out of range", width);
  require_map(op);
  op.evaluate([=](const Tensors& inputs) -> Tensors {
    require(is_integer(inputs[0].keys().dtype()), "the map's keys must be integers, but are {}",
            inputs[0].keys().dtype());
    Ints keys = values_as<int64_t>(inputs[0].keys());
    const Tensor values = convert(inputs[0].mapped().aligned(), dtype);
    if (!keys_are_columns) return {spread(values, ranks_of(keys), std::ssize(keys))};
    for (int64_t& key : keys) {
      if (key < 0)
        fail(Fault::Run, "the map has the key {}, but a sparse one may have no negative keys", key);
      if (key >= width) key = -1;
    }
    Tensor table = spread(values, keys, width);
    if (dtype == DataType::String)
      std::ranges::replace(std::span(table.mutable_data<Text>(), table.count()), Text(), Text("0"));
    return {table};
  });
}

const OperatorRows kRows{
    {"ai.onnx.ml.CastMap", 1, 1, cast_map},
    {"ai.onnx.ml.DictVectorizer", 1, 1, dict_vectorizer},
    {"ai.onnx.ml.ZipMap", 1, 1, zip_map},
};

}  // namespace
}  // namespace onnxrun::ml
