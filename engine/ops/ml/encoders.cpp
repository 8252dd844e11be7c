// From labels to other labels or to positions: LabelEncoder, CategoryMapper and OneHotEncoder.
#include <algorithm>

#include "core/convert.h"
#include "ops/ml/labels.h"
#include "ops/ml/parsed_once.h"

namespace onnxrun::ml {
namespace {

struct Dictionary {
  LabelIndex keys;
  Tensor values;
  Tensor fallback;
};

Tensor read_default(OpContext& op, DataType dtype) {
  const Tensor text = Tensor::scalar(Text(op.attribute<std::string>("default_string", "_Unused")));
  const Tensor integer = Tensor::scalar(op.attribute<int64_t>("default_int64", -1));
  const Tensor real = Tensor::scalar(op.attribute("default_float", -0.0F));
  const Tensor& of_same_kind = dtype == DataType::String ? text : is_float(dtype) ? real : integer;
  const Tensor chosen = op.attribute("default_tensor", of_same_kind);
  require(chosen.count() == 1, "default_tensor must hold one value, but is {}", chosen.type());
  return convert(chosen.aligned(), dtype);
}

Dictionary dictionary_of(OpContext& op, const Tensor& keys, const Tensor& values) {
  require(keys.count() == values.count(), "there are {} keys, but {} values", keys.count(), values.count());
  return {LabelIndex(keys), values, read_default(op, values.dtype())};
}

// The input's type decides which way it goes.
Dictionary two_way_dictionary(OpContext& op, const Strings& strings, const Ints& numbers) {
  Tensor keys = tensor_of_strings(strings);
  Tensor values = Tensor::list(numbers);
  if (op.dtype(0) != DataType::String) std::swap(keys, values);
  return dictionary_of(op, keys, values);
}

// `side` is "keys" or "values".
Tensor read_side(OpContext& op, const std::string& side) {
  if (op.has_attribute(side + "_strings")) return tensor_of_strings(op.attribute<Strings>(side + "_strings"));
  if (op.has_attribute(side + "_int64s")) return Tensor::list(op.attribute<Ints>(side + "_int64s"));
  if (op.has_attribute(side + "_floats"))
    return Tensor::list(op.attribute<std::vector<float>>(side + "_floats"));
  return op.attribute<Tensor>(side + "_tensor").aligned();
}

Dictionary read_label_encoder(OpContext& op) {
  if (op.opset() > 1) return dictionary_of(op, read_side(op, "keys"), read_side(op, "values"));
  const auto& classes = op.attribute<Strings>("classes_strings");
  return two_way_dictionary(op, classes, iota(std::ssize(classes)));
}

Dictionary read_category_mapper(OpContext& op) {
  return two_way_dictionary(op, op.attribute<Strings>("cats_strings"), op.attribute<Ints>("cats_int64s"));
}

template <Dictionary (*kRead)(OpContext&)>
void look_up(OpContext& op) {
  const auto dictionary = parsed_once(op, kRead);
  const DataType dtype = dictionary->values.dtype();
  require(dictionary->keys.dtype() == op.dtype(0), "the keys are {}, but the input is {}",
          dictionary->keys.dtype(), op.dtype(0));
  op.output(dtype, op.shape(0));
  op.run("look up", [dictionary, count = op.count(0), size = size_of(dtype)](const Buffers& io) {
    const auto& [keys, values, fallback] = *dictionary;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t found = keys.find(io.in(0), i);
      std::memcpy(io.out() + i * size,
                  found == LabelIndex::kAbsent ? fallback.data() : values.data() + found * size, size);
    }
  });
}

struct Categories {
  LabelIndex index;
  bool allows_others;
};

Categories read_categories(OpContext& op) {
  return {LabelIndex(read_labels(op, "cats_strings", "cats_int64s")), op.flag("zeros", true)};
}

void one_hot_encoder(OpContext& op) {
  const auto categories = parsed_once(op, read_categories);
  const DataType from = op.dtype(0);
  const DataType to = categories->index.dtype();
  require((from == DataType::String) == (to == DataType::String),
          "the categories are {}, but the input is {}", to, from);
  const int64_t width = categories->index.size();
  Shape shape = op.shape(0);
  shape.push_back(width);
  op.output(DataType::Float32, shape);
  op.scratch(op.count(0) * size_of(to));
  op.run("one hot", [=, count = op.count(0)](const Buffers& io) {
    convert(io.in(0), from, io.scratch, to, count);
    std::fill_n(io.out<float>(), count * width, 0.0F);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t found = categories->index.find(io.scratch, i);
      if (found != LabelIndex::kAbsent) {
        io.out<float>()[i * width + found] = 1;
      } else if (!categories->allows_others) {
        fail(Fault::Run, "element {} of the input is not one of the {} known categories", i, width);
      }
    }
  });
}

const OperatorRows kRows{
    {"ai.onnx.ml.CategoryMapper", 1, 1, look_up<read_category_mapper>},
    {"ai.onnx.ml.LabelEncoder", 1, 1, look_up<read_label_encoder>},
    {"ai.onnx.ml.OneHotEncoder", 1, 1, one_hot_encoder},
};

}  // namespace
}  // namespace onnxrun::ml
