// A model's graph for each choice of inputs and outputs, and the engine that runs them.
#pragma once

#include <list>
#include <mutex>

#include "graph/model.h"
#include "runtime/engine.h"

namespace onnxrun {

// The value that is the model's output of that name, or else any value of its main graph.
ValueId find_value(const Model& model, const std::string& name);

// All that a session changes as it runs. Thread-safe.
class Variants {
 public:
  Variants(const Model& model, const Options& options) : model_(model), engine_(options) {}

  // An input that is not given is its default, as a constant.
  GraphPtr graph_for(const std::vector<bool>& is_given, const Strings& outputs);

  Engine& engine() { return engine_; }

 private:
  struct Variant {
    std::vector<bool> is_given;
    Strings outputs;
    GraphPtr graph;
  };

  const Model& model_;
  Engine engine_;
  std::mutex mutex_;
  std::list<Variant> variants_;
};

}  // namespace onnxrun
