// Runs a loaded model. The program uses this directly; Session is its public face.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/model.h"

namespace onnxrun {

struct StepInfo {
  std::string op;
  std::string kernel;
  Strings nodes;  // the model's nodes that it stands for
  std::vector<TensorType> outputs;
  double flops = 0;
};

struct PlanInfo {
  std::vector<StepInfo> steps;
  size_t arena_bytes = 0;
  size_t live_peak_bytes = 0;  // the most that is alive at once: no arena for these steps can be smaller
  size_t memory_bytes = 0;     // what is held against the memory limit: arena, inputs, outputs and weights
  size_t deferred_nodes = 0;   // those that cannot be planned until a shape has been computed
};

// A value that a step has just computed, valid during the call that reports it. `name` and `layout` are as in
// Value.
struct StepResult {
  std::string name;
  Ints layout;
  Tensor tensor;
};

// Called after each step, with its start and end on the clock of `now()`. The steps inside a Loop are not
// reported.
using StepObserver = std::function<void(const StepInfo& step, double start, double end,
                                        const std::vector<StepResult>& results)>;

struct Request {
  Strings outputs;  // any values of the main graph; if empty, the model's outputs
  StepObserver observer;
};

// Every method may be called from several threads at once. Inputs are named, in any order, and must have
// exactly the declared types; errors about them show what the model wants beside what it got.
class Runner {
 public:
  // Refuses a model that has unsupported operators, listing them all.
  Runner(Model model, const Options& options);
  ~Runner();

  const Model& model() const;
  const Options& options() const;  // with the defaults for threads and memory filled in

  NamedTensors run(const NamedTensors& inputs, const Request& request = {}) const;

  // Plans for these inputs, and runs nothing. Reads only those elements that decide a shape.
  PlanInfo plan(const NamedTensors& inputs, const Strings& outputs = {}) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Fails with Fault::Input unless `tensor` is what `port` declares.
void check_input(const Port& port, const Tensor& tensor);

// "oneDNN 3.13.4, AVX2"
std::string backend_description();

}  // namespace onnxrun
