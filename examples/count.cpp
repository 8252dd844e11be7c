// Runs a counter, such as models/ssdcnet/cells.onnx, on a plain grey picture.
#include <onnxrun.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: count MODEL\n";
    return 2;
  }
  try {
    const onnxrun::Session session(argv[1]);
    const std::vector<float> pixels(3 * 128 * 128, 0.5F);
    const auto outputs =
        session.run({{"image", onnxrun::DataType::Float32, {1, 3, 128, 128}, pixels.data()}});
    std::cout << outputs[0].name << ": " << *static_cast<const float*>(outputs[0].data) << '\n';
  } catch (const onnxrun::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return static_cast<int>(error.fault());
  }
}
