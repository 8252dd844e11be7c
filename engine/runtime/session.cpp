// The public interface, in terms of Runner.
#include <algorithm>

#include "onnxrun.h"
#include "runtime/runner.h"

namespace onnxrun {
namespace {

// Borrows the array's memory.
Tensor to_tensor(const Array& array) {
  try {
    const TensorType type{data_type_from_onnx(static_cast<int64_t>(array.dtype)), array.shape};
    require(type.dtype != DataType::String, "an Array cannot hold strings");
    require(type.count() == 0 || array.data != nullptr, "its data is null");
    return type.count() == 0 ? Tensor::zeros(type.dtype, type.shape) : Tensor(type, array.data, nullptr);
  } catch (const Error& error) {
    fail(Fault::Input, "input \"{}\": {}", array.name, error.what());
  }
}

Array to_array(const NamedTensor& output) {
  const auto& [name, tensor] = output;
  require(tensor.kind() == Kind::Tensor && tensor.dtype() != DataType::String,
          "output \"{}\" is {}, which an Array cannot hold", name, tensor.type());
  const Tensor owned = tensor.storage() ? tensor : tensor.clone();
  return {name, owned.dtype(), owned.shape(), owned.data(), owned.storage()};
}

}  // namespace

Session::Session(const std::string& model_path, const Options& options)
    : runner_(std::make_shared<const Runner>(load_model(model_path, options), options)) {}

std::vector<Array> Session::run(const std::vector<Array>& inputs) const {
  const std::vector<Port>& ports = runner_->model().inputs;
  auto next = ports.begin();
  NamedTensors tensors;
  for (Array input : inputs) {
    if (input.name.empty()) {
      next = std::find_if(next, ports.end(), [&](const Port& port) {
        return !port.initializer && std::ranges::count(inputs, port.name, &Array::name) == 0;
      });
      if (next == ports.end()) fail(Fault::Input, "{}: too many inputs are given", runner_->model().path);
      input.name = next++->name;
    }
    tensors.push_back({input.name, to_tensor(input)});
  }
  std::vector<Array> outputs;
  for (const NamedTensor& output : runner_->run(tensors)) outputs.push_back(to_array(output));
  return outputs;
}

}  // namespace onnxrun
