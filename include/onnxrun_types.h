// The element types, errors and options of onnxrun.h, which includes this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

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
  Float6E2M3 = 27,
  Float6E3M2 = 28,
};

// What was at fault. The numbers are the program's exit codes.
enum class Fault { Usage = 2, Model = 3, Input = 4, Run = 5 };

// The setting that would avoid a failure, for a program to put in the words of its own flags.
struct Cure {
  std::string setting;  // such as "memory_limit", as Options has it; empty if there is none
  std::string value;    // the one to give it, if that is known
};

class ONNXRUN_API Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, Cure cure = {})
      : std::runtime_error(message), fault_(fault), cure_(std::make_shared<const Cure>(std::move(cure))) {}

  Fault fault() const { return fault_; }
  const Cure& cure() const { return *cure_; }

 private:
  Fault fault_;
  std::shared_ptr<const Cure> cure_;  // copying an exception must not throw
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

}  // namespace onnxrun
