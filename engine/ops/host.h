// What operators and rewrites share across all the plans of a model.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "ops/kernel.h"

namespace onnxrun {

class WeightStore;

// A graph attribute, and for each of its captures the constant, or else an empty Value.
struct Subgraph {
  GraphPtr graph;
  std::vector<Value> captures;
};

// Runs a subgraph once. What is the same on every trip of a loop is computed into `lifted` on the first.
using Trip = std::function<Tensors(Tensors inputs, std::optional<Tensors>& lifted)>;

// Thread-safe.
class Host {
 public:
  using Compiler = std::function<Trip(Subgraph)>;

  explicit Host(const Options& options = {}, Compiler compiler = {});
  ~Host();

  const Options& options() const { return options_; }
  WeightStore& weights() { return *weights_; }

  // The elements of a constant. A recipe is followed anew, and its result is not kept.
  Tensor elements(const Value& constant);

  // Calls `make` on the elements, unless something has been made of this constant in this `form` before.
  std::shared_ptr<const void> pack(const Value& constant, const std::string& form,
                                   const std::function<std::shared_ptr<const void>(const Tensor&)>& make);

  // The elements, for a kernel to read on every run. They count against the memory limit.
  Tensor resident(const Value& constant, bool may_be_unaligned = false);

  Trip compile(Subgraph subgraph) const;

 private:
  Options options_;
  Compiler compiler_;
  std::unique_ptr<WeightStore> weights_;
};

}  // namespace onnxrun
