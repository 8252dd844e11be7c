// The program's way to a model until it is on Session. This file and runner.cpp go then.
#pragma once

#include "core/array.h"
#include "graph/model.h"
#include "plan/report.h"

namespace onnxrun {

struct Request {
  Strings outputs;  // any values of the main graph; if empty, the model's outputs
  StepObserver observer;
};

class Runner {
 public:
  Runner(Model model, const Options& options);

  const Model& model() const { return static_cast<const Model&>(session_.info()); }
  const Options& options() const { return session_.options(); }

  NamedTensors run(const NamedTensors& inputs, const Request& request = {}) const;
  PlanInfo plan(const NamedTensors& inputs, const Strings& outputs = {}) const;

 private:
  Session session_;
};

inline void check_input(const Port& port, const Tensor& tensor) { check_input(port, to_array(tensor)); }

}  // namespace onnxrun
