// onnxrun's C++ interface: load an ONNX model and run it on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#define ONNXRUN_API __attribute__((visibility("default")))

namespace onnxrun {

// Numbered as in ONNX. Types narrower than a byte take a whole byte for each element.
enum class DataType : int32_t {
  Undefined = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
};

// What was at fault. The numbers are the program's exit codes.
enum class Fault { Usage = 2, Model = 3, Input = 4, Run = 5 };

class ONNXRUN_API Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

enum class Optimize { Off, Direct, Full };
enum class Precision { F32, BF16 };

struct Options {
  int threads = 0;  // 0: the cores that this process may use
  Optimize optimize = Optimize::Full;
  Precision precision = Precision::F32;
  size_t memory_limit = 0;            // in bytes; 0: what the machine or cgroup has
  double timeout = 0;                 // in seconds, for each run; 0: none
  bool allow_external_paths = false;  // lets external data lie outside the model's folder
};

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
