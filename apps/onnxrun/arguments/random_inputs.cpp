#include "arguments/random_inputs.h"

#include <algorithm>
#include <map>

#include "arguments/bindings.h"
#include "core/log.h"
#include "toolkit/formats/elements.h"

namespace onnxrun::cli {
namespace {

using Sizes = std::map<std::string, int64_t>;

std::string position_name(const Port& port, size_t axis) { return format("{}:{}", port.name, axis); }

std::string dimension_name(const Port& port, size_t axis) {
  const std::string& name = (*port.shape)[axis].name;
  return name.empty() ? position_name(port, axis) : name;
}

Sizes known_sizes(const Model& model, const InputOptions& options, const NamedTensors& inputs) {
  Sizes sizes;
  for (const auto& [name, tensor] : inputs) {
    const Port& port = input_named(model, name);
    for (size_t axis = 0; port.shape && axis < tensor.rank(); ++axis)
      sizes[dimension_name(port, axis)] = tensor.shape()[axis];
  }
  for (const auto& [name, size] : options.dimensions) sizes[name] = size;
  return sizes;
}

TensorType type_for(const Port& port, const Sizes& sizes) {
  if (!port.shape || port.dtype == DataType::Undefined) {
    fail(Fault::Input, "the model says only that it is {}, so it cannot be made up; give --input",
         describe_type(port));
  }
  TensorType type{port.dtype};
  for (size_t axis = 0; axis < port.shape->size(); ++axis) {
    int64_t& size = type.shape.emplace_back((*port.shape)[axis].size);
    if (size >= 0) continue;
    const std::string name = dimension_name(port, axis);
    const auto known =
        sizes.contains(position_name(port, axis)) ? sizes.find(position_name(port, axis)) : sizes.find(name);
    if (known == sizes.end())
      log(Severity::Notice, format("the free dimension {0} is taken as 1; set it with --dim {0}=SIZE", name));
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

Tensor make_up(const Port& port, const Sizes& sizes, const InputOptions& options, size_t memory_limit,
               uint64_t& state) {
  const TensorType type = type_for(port, sizes);
  if (type.bytes() > memory_limit) {
    fail(Fault::Run, "{} needs {} of memory, but the limit is {}", type, format_bytes(type.bytes()),
         format_bytes(memory_limit));
  }
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  constexpr int64_t kMayDecideAShape = 1 << 16;
  if (!options.shapes_only || !is_float(type.dtype) || type.count() <= kMayDecideAShape)
    fill_randomly(tensor, state);
  return port.is_sequence ? Tensor::sequence(type.dtype, {tensor}) : tensor;
}

}  // namespace

void check_dimension_names(const Model& model, const InputOptions& options) {
  for (const auto& [name, size] : options.dimensions) {
    Strings known;
    bool found = false;
    for (const Port& port : model.inputs) {
      for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
        if (!(*port.shape)[axis].is_free()) continue;
        if (!contains(known, dimension_name(port, axis))) known.push_back(dimension_name(port, axis));
        found |= name == dimension_name(port, axis) || name == position_name(port, axis);
      }
    }
    if (found) continue;
    fail(Fault::Usage, "--dim: there is no free dimension \"{}\"; the model has {}{}", name,
         known.empty() ? "none" : join(known, ", "), suggestion(name, known));
  }
}

void make_up_inputs(const Model& model, const InputOptions& options, size_t memory_limit,
                    NamedTensors& inputs) {
  const Sizes sizes = known_sizes(model, options, inputs);
  auto state = static_cast<uint64_t>(options.seed);
  for (const Port& port : model.inputs) {
    if (port.has_default || std::ranges::count(inputs, port.name, &NamedTensor::name) != 0) continue;
    with_context([&] { return format("input \"{}\"", port.name); },
                 [&] { inputs.push_back({port.name, make_up(port, sizes, options, memory_limit, state)}); });
  }
}

}  // namespace onnxrun::cli
