#include "optimize/shapes/guess.h"

#include <algorithm>

namespace onnxrun {
namespace {

// Keeps `candidate` if it has this size, unless one that varies has been kept already.
void consider(std::optional<Dim>& best, const Dim& candidate, int64_t size) {
  if (candidate.sample() == size && !(best && best->varies())) best = candidate;
}

}  // namespace

std::optional<Dim> Guesser::find_varying(int64_t size) const {
  std::optional<Dim> found;
  for (const Operand& operand : operands_) {
    if (operand.elements) {
      for (const Dim& dim : *operand.elements) consider(found, dim, size);
    }
    for (const Dim& dim : operand.axes) consider(found, dim, size);
  }
  return found && found->varies() ? found : std::nullopt;
}

// First in a list that spells out the shape, then at the same place counting from the last axis, and then
// from the first.
std::optional<Dim> Guesser::find_in_place(const Shape& shape, int64_t axis) const {
  std::optional<Dim> found;
  for (const Operand& operand : operands_) {
    if (operand.elements && operand.elements->size() == shape.size())
      consider(found, (*operand.elements)[axis], shape[axis]);
  }
  for (const bool from_last : {true, false}) {
    if (found) break;
    for (const Operand& operand : operands_) {
      const int64_t own = from_last ? axis + std::ssize(operand.axes) - std::ssize(shape) : axis;
      if (own >= 0 && own < std::ssize(operand.axes)) consider(found, operand.axes[own], shape[axis]);
    }
  }
  return found;
}

// If all that varies in the operands shows in these axes, the others have no reason to vary.
bool Guesser::explains_all_change(const std::vector<std::optional<Dim>>& found) const {
  const auto shows = [&](const Dim& dim) {
    return !dim.varies() || std::ranges::any_of(found, [&](const std::optional<Dim>& axis) {
      return axis && axis->slot() == dim.slot();
    });
  };
  return !is_cautious_ && std::ranges::all_of(operands_, [&](const Operand& operand) {
    return !operand.is_opaque && std::ranges::all_of(operand.axes, shows) &&
           (!operand.elements || std::ranges::all_of(*operand.elements, shows));
  });
}

Dims Guesser::axes(const Shape& shape) const {
  std::vector<std::optional<Dim>> found;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const std::optional<Dim> in_place = shape[axis] <= 1 ? Dim(shape[axis]) : find_in_place(shape, axis);
    found.push_back(in_place ? in_place : find_varying(shape[axis]));
  }
  const bool others_are_fixed = explains_all_change(found);
  Dims dims;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!found[axis]) found[axis] = others_are_fixed ? Dim(shape[axis]) : trace_.add_size(shape[axis]);
    dims.push_back(*found[axis]);
  }
  return dims;
}

Dims Guesser::computed_elements(const Ints& values) const {
  Dims dims;
  for (size_t index = 0; index < values.size(); ++index) {
    std::optional<Dim> found;
    for (const Operand& operand : operands_) {
      if (operand.elements && operand.elements->size() == values.size())
        consider(found, (*operand.elements)[index], values[index]);
    }
    // A lone result that equals a fixed operand, as 8 / 2 - 2 does, is too often chance.
    const bool is_trusted = found && !is_cautious_ && (found->varies() || values.size() > 1);
    dims.push_back(is_trusted ? *found : trace_.add_size(values[index]));
  }
  return dims;
}

Dim Guesser::varying_size(int64_t size) const {
  const std::optional<Dim> found = is_cautious_ ? std::nullopt : find_varying(size);
  return found ? *found : trace_.add_size(size);
}

}  // namespace onnxrun
