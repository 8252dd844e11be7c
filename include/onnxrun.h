// onnxrun's C++ interface: load an ONNX model and run it on the CPU. Failures are thrown as Error.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "onnxrun_model.h"
#include "onnxrun_types.h"

namespace onnxrun {

// A named value: usually a dense, row-major array. The elements of a String array are std::string_views.
struct ONNXRUN_API Array {
  enum class Kind { Tensor, Sequence, Map, None };  // None is an optional that holds nothing

  std::string name;  // an input without one goes to the next input of the model that has no default
  DataType dtype = DataType::Float32;
  std::vector<int64_t> shape;
  const void* data = nullptr;
  std::shared_ptr<const void> owner;  // keeps an output's data alive; inputs need none
  Kind kind = Kind::Tensor;

  // The elements of a sequence, or a map's K keys and its values. Values of the shape [K] make one map, and
  // [N, K] a sequence of N maps with those keys.
  std::vector<Array> parts;

  // An array of numbers that owns its data, which the caller may fill.
  static Array zeros(DataType dtype, std::vector<int64_t> shape);

  int64_t count() const;  // of elements in `data`
  Array copy() const;     // one that owns its data
};

// Fails with Fault::Input unless `array` is what `port` declares.
ONNXRUN_API void check_input(const Port& port, const Array& array);

// A model that has been read, whether or not it can run. Copies and sessions share its weights.
class ONNXRUN_API ModelFile {
 public:
  // Of the options, only allow_external_paths matters here.
  explicit ModelFile(const std::string& path, const Options& options = {});

  // Copies what it needs of `bytes`. External data is sought beside `path`, if that names a file.
  static ModelFile from_bytes(std::string_view bytes, const Options& options = {},
                              const std::string& path = {});

  const ModelInfo& info() const;
  GraphInfo graph() const;

  // One line for each operator that cannot run.
  std::vector<std::string> unsupported() const;

  // Makes `nodes`, which are positions in graph().nodes, read a new input in place of the value of that name.
  // The value becomes a further output, so that it is still computed.
  struct Splice {
    std::string value;
    std::string input;
    std::vector<size_t> nodes;
  };
  ModelFile spliced(const std::vector<Splice>& splices) const;

  // For the engine's own tests, which build their graphs.
  explicit ModelFile(std::shared_ptr<const struct Model> model);

 private:
  friend class Session;

  std::shared_ptr<const Model> model_;
};

// One step of a plan: a kernel that stands for some of the model's nodes.
struct StepReport {
  struct Output {
    Array array;                  // named if it is one of the model's values
    std::vector<int64_t> layout;  // unless empty, the model's value is `array` transposed by this
  };

  std::string op;
  std::string kernel;
  std::vector<std::string> nodes;
  std::vector<Output> outputs;  // in a plan they have types alone; an observer may read them during its call
  double flops = 0;
  double start = 0;  // for an observer, in seconds on std::chrono::steady_clock
  double end = 0;
  int64_t tasks = 0;  // for an observer: how many threads its widest loop could have kept busy
};

struct PlanReport {
  std::vector<StepReport> steps;
  size_t arena_bytes = 0;
  size_t live_peak_bytes = 0;  // the most that is alive at once: no arena for these steps can be smaller
  size_t memory_bytes = 0;     // what is held against the memory limit: arena, inputs, outputs and weights
  size_t deferred_nodes = 0;   // those that cannot be planned until a shape has been computed
};

struct RunOptions {
  std::vector<std::string> outputs;  // any values of the main graph; if empty, the model's outputs

  // Memory of the caller's for the outputs of the same names, whose types and shapes they must have.
  std::vector<Array> destinations;

  // Lets the caller write to the outputs, by copying any that shares memory with an input, a weight or
  // another.
  bool writable = false;

  // Called after each step, which gives a profile. The steps inside a Loop are not reported.
  std::function<void(const StepReport&)> observer;

  // Either ends the run with Fault::Run. Any thread may set the flag. The function is asked about ten times a
  // second, on the thread that called `run`.
  const std::atomic<bool>* cancel = nullptr;
  std::function<bool()> should_cancel;
};

// A model that is ready to run. Every method may be called from several threads at once.
class ONNXRUN_API Session {
 public:
  // These refuse a model that has unsupported operators, listing them all.
  explicit Session(const std::string& model_path, const Options& options = {});
  explicit Session(const ModelFile& model, const Options& options = {});

  const ModelFile& model() const;
  const ModelInfo& info() const;
  const Options& options() const;  // with the defaults for threads and memory filled in

  // Inputs must have exactly the declared types. An output may be given as an input, and is not copied.
  std::vector<Array> run(const std::vector<Array>& inputs, const RunOptions& options = {}) const;

  // Plans for these inputs, and runs nothing. Reads only those elements that decide a shape.
  PlanReport plan(const std::vector<Array>& inputs, const std::vector<std::string>& outputs = {}) const;

 private:
  std::shared_ptr<class SessionState> state_;
};

// Computes a node's outputs. Its attributes come as named arrays, and an input that it leaves out as None.
// It may be called from several threads at once. What it returns must own its data, or point into the inputs.
using OperatorFunction =
    std::function<std::vector<Array>(const std::vector<Array>& inputs, const std::vector<Array>& attributes)>;

// Adds an operator of one's own for every session made afterwards. A name can be registered once.
ONNXRUN_API void register_operator(const std::string& domain, const std::string& name,
                                   OperatorFunction function);

struct OperatorInfo {
  std::string name;
  int since = 1;     // the first opset
  std::string note;  // a limit, if it has one
};
ONNXRUN_API std::vector<OperatorInfo> supported_operators();  // in the order of their names
ONNXRUN_API int latest_opset();

// Operators that other engines have, and that are refused on purpose.
struct RefusedOperators {
  std::string domain;
  std::vector<std::string> names;  // empty for the whole domain
  std::string reason;
};
ONNXRUN_API std::vector<RefusedOperators> refused_operators();

ONNXRUN_API std::string version();              // "1.0.0"
ONNXRUN_API std::string backend_description();  // "oneDNN 3.13.4, AVX2"

}  // namespace onnxrun
