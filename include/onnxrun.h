// onnxrun's C++ interface: load an ONNX model and run it on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "onnxrun_types.h"

namespace onnxrun {

// A named, dense, row-major array of numbers.
struct Array {
  std::string name;  // an input without one goes to the next input of the model that has no default
  DataType dtype = DataType::Float32;
  std::vector<int64_t> shape;
  const void* data = nullptr;
  std::shared_ptr<const void> owner;  // keeps an output's data alive; inputs need none
};

// A loaded model. `run` may be called from several threads at once. Failures are thrown as Error.
class ONNXRUN_API Session {
 public:
  explicit Session(const std::string& model_path, const Options& options = {});

  std::vector<Array> run(const std::vector<Array>& inputs) const;

 private:
  std::shared_ptr<const class Runner> runner_;
};

}  // namespace onnxrun
