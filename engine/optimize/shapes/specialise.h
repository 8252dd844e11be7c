// Works out every shape from those of the inputs, and computes whatever depends on no data.
#pragma once

#include <vector>

#include "optimize/shapes/tracer.h"

namespace onnxrun {

struct Specialised {
  enum class Stage {
    Now,        // all its shapes are known
    Evaluated,  // its inputs are known after the Now nodes, but its own shapes depend on data
    Later,      // it waits for such shapes, or for the elements of a computed value
  };

  Graph graph;
  std::vector<Stage> stages;  // for each node
};

// The result is for these inputs, and for any others on which `trace` then holds.
Specialised specialise(const Graph& graph, const Tensors& inputs, const Generality& generality, Trace& trace,
                       Host& host);

// The part that needs no inputs. It is done once for each model.
Graph fold_constants(const Graph& graph, Host& host);

}  // namespace onnxrun
