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

namespace kernels {
struct Activation;
}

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
  Parameters parameters;     // if given, they replace the node's own
};

// Gives the band for `rows` along `axis` of the output, or nothing if those rows cannot be computed alone.
// Later rows never need earlier input rows than earlier ones do.
using Divider = std::function<std::optional<Band>(int64_t axis, Range rows)>;

// A value "lies in" a permutation p when it is Transpose(stored, p). This is the node that gives the same
// result from stored values.
struct Relaid {
  Parameters parameters;              // if given, they replace the node's own
  std::string op;                     // likewise
  std::optional<Ints> output_layout;  // if it is not the input's
};

// How a node can work on values whose axes lie in another order.
struct LayoutRule {
  enum class Wish {
    FollowsInput,      // input 0 may stay as it lies
    FollowsAllInputs,  // all inputs must lie in the same way
    IfChannelsLast,    // input 0 may stay as it lies, if its channels are last
    ChannelsLast,      // it is worth transposing input 0 to have its channels last
  };

  Wish wish = Wish::FollowsInput;
  std::function<std::optional<Relaid>(const Ints& layout)> in;
};

// What a node can still take over from those that follow it, in the order in which it would apply them.
struct Epilogue {
  std::optional<size_t> bias_input;      // a constant for each element of the last axis
  std::optional<size_t> residual_input;  // of the output's shape
  std::function<Parameters(const kernels::Activation&)> with_activation;
  Parameters with_max_pool;      // of 2x2, with strides of 2
  bool takes_expansion = false;  // and from before it, the pointwise convolution that makes its input
};

// What an operator's function has said about a node. OpContext explains each part.
struct Lowering {
  std::vector<TensorType> outputs;

  Kernel kernel;
  std::string kernel_name;
  size_t scratch_bytes = 0;
  double flops = 0;
  Divider divider;
  LayoutRule layout;
  Epilogue epilogue;

  std::optional<size_t> view_offset;
  std::vector<size_t> in_place_inputs;
  std::vector<size_t> part_offsets;
  std::vector<size_t> packed_inputs;
  std::vector<size_t> unaligned_inputs;
  std::vector<size_t> wide_outputs;

  Tensors results;
  std::optional<Range> measured_axes;
  Evaluator evaluator;
  GraphPtr expansion;

  // What the function has read, and so what its answers depend on.
  enum Reading : uint8_t { Sizes = 1, Elements = 2, ParsedSizes = 4, ParsedElements = 8 };
  std::vector<uint8_t> readings;  // of each input
  Parameters parameters;          // if it has just parsed them
  Strings parsed_attributes;
};

// Thrown to the specialiser when an operator needs the elements of an input that has not been computed yet.
struct ValueNeeded {
  ValueId value;
};

}  // namespace onnxrun
