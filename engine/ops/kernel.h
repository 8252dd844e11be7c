// What an operator hands to the runtime.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace onnxrun {

// The memory of one step. An input or output that the node leaves out is null. Elements are aligned to their
// own size and no further, and not a byte beyond the last one may be touched.
struct Buffers {
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch = nullptr;  // at a multiple of kAlignment

  template <class T = std::byte>
  const T* in(size_t index) const {
    return index < inputs.size() ? reinterpret_cast<const T*>(inputs[index]) : nullptr;
  }
  template <class T = std::byte>
  T* out(size_t index = 0) const {
    return index < outputs.size() ? reinterpret_cast<T*>(outputs[index]) : nullptr;
  }
};

// Decides nothing and allocates no tensor memory. It may run on several threads at once, with other buffers.
using Kernel = std::function<void(const Buffers&)>;

// Computes results that have no shape until they are known.
using Evaluator = std::function<Tensors(const Tensors&)>;

// How to compute some rows of a node's only output from some rows of its inputs.
struct Band {
  struct Rows {
    size_t input;
    int64_t axis;
    Range range;
  };

  std::vector<Rows> inputs;  // the others are passed whole
  Attributes attributes;     // these replace the node's own of the same names
};

// Gives the band for `rows` along `axis` of the output, or nothing if those rows cannot be computed alone.
// Later rows never need earlier input rows than earlier ones do.
using Divider = std::function<std::optional<Band>(int64_t axis, Range rows)>;

// What an operator's function has said about a node. OpContext explains each part.
struct Lowering {
  std::vector<TensorType> outputs;

  Kernel kernel;
  std::string kernel_name;
  size_t scratch_bytes = 0;
  double flops = 0;
  Divider divider;

  std::optional<size_t> view_offset;
  std::vector<size_t> in_place_inputs;
  std::vector<size_t> part_offsets;
  std::vector<size_t> packed_inputs;
  std::vector<size_t> unaligned_inputs;
  std::vector<size_t> wide_outputs;

  Tensors results;
  Evaluator evaluator;
  std::optional<Graph> expansion;
};

// Thrown to the specialiser when an operator needs the elements of an input that has not been computed yet.
struct ValueNeeded {
  ValueId value;
};

// What operators need from the runtime.
class Host {
 public:
  virtual ~Host() = default;

  virtual const Options& options() const = 0;

  // Calls `make` unless something has been made of the same weights in the same `form` before.
  virtual std::shared_ptr<const void> pack(const Tensor& weights, const std::string& form,
                                           const std::function<std::shared_ptr<const void>()>& make) = 0;

  virtual Evaluator compile(Graph subgraph) = 0;
};

}  // namespace onnxrun
