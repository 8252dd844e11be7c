#include "toolkit/feed/random_inputs.h"

#include <algorithm>
#include <map>

#include "toolkit/formats/elements.h"

namespace onnxrun::toolkit {
namespace {

using Sizes = std::map<std::string, int64_t>;

std::string position_name(const Port& port, size_t axis) { return format("{}:{}", port.name, axis); }

std::string dimension_name(const Port& port, size_t axis) {
  const std::string& name = (*port.shape)[axis].name;
  return name.empty() ? position_name(port, axis) : name;
}

Sizes known_sizes(const ModelInfo& model, const FeedOptions& options, const NamedTensors& inputs) {
  Sizes sizes;
  for (const auto& [name, tensor] : inputs) {
    const Port& port = input_named(model, name);
    for (size_t axis = 0; port.shape && axis < std::min(tensor.shape().size(), port.shape->size()); ++axis)
      sizes[dimension_name(port, axis)] = tensor.shape()[axis];
  }
  for (const auto& [name, size] : options.dimensions) sizes[name] = size;
  return sizes;
}

TensorType type_for(const Port& port, const Sizes& sizes, Strings& guessed) {
  if (!port.shape || port.dtype == DataType::Undefined) {
    fail(Fault::Input, Cure{"given"}, "the model says only that it is {}, so it cannot be made up",
         describe_type(port));
  }
  TensorType type{port.dtype};
  for (size_t axis = 0; axis < port.shape->size(); ++axis) {
    int64_t& size = type.shape.emplace_back((*port.shape)[axis].size);
    if (size >= 0) continue;
    const std::string name = dimension_name(port, axis);
    const auto known =
        sizes.contains(position_name(port, axis)) ? sizes.find(position_name(port, axis)) : sizes.find(name);
    if (known == sizes.end() && !contains(guessed, name)) guessed.push_back(name);
    size = known == sizes.end() ? 1 : known->second;
  }
  return type;
}

// SplitMix64, which gives the same numbers with every standard library.
uint64_t next_random(uint64_t& state) {
  uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// Floats lie in [0, 1) and bytes take any value. Other integers are 0 or 1, which suits an index and a mask
// alike.
void fill_randomly(Tensor& tensor, uint64_t& state) {
  const DataType dtype = tensor.dtype();
  const int bits = is_float(dtype) ? 24 : dtype == DataType::UInt8 ? 8 : 1;
  const float unit = is_float(dtype) ? 0x1p-24F : 1;
  std::array<float, 1024> chunk{};
  for (int64_t first = 0, count = tensor.count(); first < count; first += std::ssize(chunk)) {
    const int64_t size = std::min<int64_t>(chunk.size(), count - first);
    for (int64_t i = 0; i < size; ++i)
      chunk[i] = static_cast<int32_t>(next_random(state) >> (64 - bits)) * unit;
    convert(chunk.data(), DataType::Float32, tensor.mutable_data() + first * size_of(dtype), dtype, size);
  }
}

Tensor make_up(const Port& port, const TensorType& type, const FeedOptions& options, uint64_t& state) {
  if (type.bytes() > options.memory_limit) {
    fail(Fault::Run, Cure{"memory_limit"}, "{} needs {} of memory, but the limit is {}", type,
         format_bytes(type.bytes()), format_bytes(options.memory_limit));
  }
  const bool is_carried = options.carried.contains(port.name);
  Tensor tensor = (is_carried ? Tensor::zeros : Tensor::uninitialized)(type.dtype, type.shape);
  constexpr int64_t kMayDecideAShape = 1 << 16;
  if (!is_carried && (!options.shapes_only || !is_float(type.dtype) || type.count() <= kMayDecideAShape))
    fill_randomly(tensor, state);
  return port.is_sequence ? Tensor::sequence(type.dtype, {tensor}) : tensor;
}

}  // namespace

bool has_dimension(const Port& port, const std::string& name) {
  for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
    if ((*port.shape)[axis].is_free() &&
        (name == dimension_name(port, axis) || name == position_name(port, axis)))
      return true;
  }
  return false;
}

void check_dimension_name(const ModelInfo& model, const std::string& name) {
  Strings known;
  for (const Port& port : model.inputs) {
    if (has_dimension(port, name)) return;
    for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
      if ((*port.shape)[axis].is_free() && !contains(known, dimension_name(port, axis)))
        known.push_back(dimension_name(port, axis));
    }
  }
  fail(Fault::Usage, "there is no free dimension \"{}\"; the model has {}{}", name,
       known.empty() ? "none" : join(known, ", "), suggestion(name, known));
}

Strings make_up_inputs(const ModelInfo& model, const FeedOptions& options, NamedTensors& inputs) {
  if (!options.random && options.carried.empty()) return {};
  const Sizes sizes = known_sizes(model, options, inputs);
  auto state = static_cast<uint64_t>(options.seed);
  Strings guessed;
  for (const Port& port : model.inputs) {
    const bool is_carried = options.carried.contains(port.name);
    if (port.has_default || !(options.random || is_carried) ||
        std::ranges::count(inputs, port.name, &NamedTensor::name) != 0)
      continue;
    Strings expected;  // a state may well start at size 1
    with_context(
        [&] { return format("input \"{}\"", port.name); },
        [&] {
          inputs.push_back({port.name, make_up(port, type_for(port, sizes, is_carried ? expected : guessed),
                                               options, state)});
        });
  }
  return guessed;
}

}  // namespace onnxrun::toolkit
