// Works out every shape from those of the inputs, and computes whatever depends on no data.
#pragma once

#include <vector>

#include "ops/kernel.h"

namespace onnxrun {

struct Specialised {
  enum class Stage {
    Now,        // all its shapes are known
    Evaluated,  // its inputs are known after the Now nodes, but its own shapes depend on data
    Later,      // it waits for such shapes, or for the elements of a computed value
  };

  Graph graph;
  std::vector<Stage> stages;   // for each node
  std::vector<size_t> pinned;  // the inputs whose elements decided a shape, and have become constants
};

Specialised specialise(const Graph& graph, const Tensors& inputs, Host& host);

// The part that needs no inputs. It is done once, so that all plans share the weights that it computes.
Graph fold_constants(const Graph& graph, Host& host);

}  // namespace onnxrun
