// Runs a loaded model. The program uses this directly; Session is its public face.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/model.h"
#include "plan/report.h"

namespace onnxrun {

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
