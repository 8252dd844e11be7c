// Supplies the operator that own_operator.prototxt needs, and runs that model.
#include <onnxrun.h>

#include <iostream>

using onnxrun::Array;
using onnxrun::DataType;

// Repeats each element.
static std::vector<Array> repeat(const std::vector<Array>& inputs, const std::vector<Array>& attributes) {
  if (inputs.size() != 1 || inputs[0].dtype != DataType::Float32 || attributes.size() != 1 ||
      attributes[0].dtype != DataType::Int64 || attributes[0].count() != 1) {
    throw onnxrun::Error(onnxrun::Fault::Model, "Repeat takes one float32 input and one integer attribute");
  }
  const int64_t times = *static_cast<const int64_t*>(attributes[0].data);
  const Array output = Array::zeros(DataType::Float32, {inputs[0].count(), times});
  auto* repeated = static_cast<float*>(const_cast<void*>(output.data));
  for (int64_t i = 0; i < output.count(); ++i)
    repeated[i] = static_cast<const float*>(inputs[0].data)[i / times];
  return {output};
}

int main(int argc, char** argv) {
  try {
    onnxrun::register_operator("example", "Repeat", repeat);
    const onnxrun::Session session(argc > 1 ? argv[1] : "own_operator.prototxt");
    const std::vector<float> x{1, 2};
    const Array y = session.run({{"x", DataType::Float32, {2}, x.data()}})[0];
    for (int64_t i = 0; i < y.count(); ++i) std::cout << static_cast<const float*>(y.data)[i] << '\n';
  } catch (const onnxrun::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return static_cast<int>(error.fault());
  }
}
