// Matches what the caller gives with what the model declares.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/array.h"

namespace onnxrun {

struct BoundInputs {
  Tensors tensors;  // checked, in the model's order
  std::vector<bool>
      is_given;  // for each of the model's inputs; one that is left to its default has no tensor
};

class InputBinder {
 public:
  explicit InputBinder(const std::vector<Port>& ports);

  BoundInputs bind(const std::vector<Array>& given) const;

  // For when a run has failed: blames the inputs if they give two sizes to one named dimension. That alone is
  // no error, since exporters reuse names carelessly.
  void blame_conflicting_dimensions(const BoundInputs& inputs, const Error& failure) const;

 private:
  std::vector<const Array*> match(const std::vector<Array>& given) const;
  std::string list_required() const;

  const std::vector<Port>& ports_;
  std::unordered_map<std::string_view, size_t> positions_;
};

}  // namespace onnxrun
