// Einsum, as a chain of matrix products.
#include <algorithm>
#include <map>

#include "ops/expansion.h"

namespace onnxrun {
namespace {

// A letter's label is its code. The axes of the ellipsis count back from -1, so that they line up as in
// broadcasting and sort before the letters.
using Labels = Ints;

bool has(const Labels& labels, int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

Labels joined(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class Test>
Labels those_of(Labels labels, const Test& test) {
  std::erase_if(labels, [&](int64_t label) { return !test(label); });
  return labels;
}

Labels parse_term(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    const char letter = term[i];
    if (i == ellipsis) {
      for (int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else {
      require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
              "the term \"{}\" may hold only letters and one ellipsis", term);
      labels.push_back(letter);
    }
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::map<int64_t, int64_t> sizes;

  explicit Equation(OpContext& op) {
    std::string text = op.attribute<std::string>("equation");
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::string_view terms = std::string_view(text).substr(0, arrow);
    require(std::ranges::count(terms, ',') + 1 == op.input_count(), "\"{}\" is not an equation for {} inputs",
            text, op.input_count());
    std::map<int64_t, int64_t> uses;
    int64_t widest_ellipsis = 0;
    for (size_t index = 0; index < op.input_count(); ++index) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(terms.size(), term.size() + 1));
      const int64_t ellipsis_rank = op.rank(index) - std::ssize(parse_term(term, 0));
      const Labels& labels = inputs.emplace_back(parse_term(term, ellipsis_rank));
      require(std::ssize(labels) == op.rank(index), "the term \"{}\" does not fit the shape {}", term,
              op.shape(index));
      widest_ellipsis = std::max(widest_ellipsis, ellipsis_rank);
      note_sizes(labels, op.shape(index));
      for (const int64_t label : labels) ++uses[label];
    }

    if (arrow != std::string::npos) {
      output = parse_term(text.substr(arrow + 2), widest_ellipsis);
    } else {
      for (const auto& [label, count] : uses) {
        if (label < 0 || count == 1) output.push_back(label);
      }
    }
    for (const int64_t label : output) {
      require(sizes.contains(label) && std::ranges::count(output, label) == 1,
              "the output of \"{}\" repeats a letter, or has one that no input has", text);
    }
  }

  void note_sizes(const Labels& labels, const Shape& shape) {
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
      const int64_t first_use = shape[std::ranges::find(labels, labels[axis]) - labels.begin()];
      require(shape[axis] == first_use && (size == 1 || shape[axis] == 1 || shape[axis] == size),
              "axis {} of {} has another size elsewhere in the equation", axis, shape);
      if (shape[axis] != 1) size = shape[axis];
    }
  }

  Shape shape_of(Labels labels) const {
    for (int64_t& label : labels) label = sizes.at(label);
    return labels;
  }
  int64_t count_of(const Labels& labels) const { return element_count(shape_of(labels)); }
};

// A value whose elements are in the order of `labels`, whatever its shape. Axes of size 1 have no label,
// which is all that broadcasting takes.
struct Operand {
  ValueId value;
  Labels labels;
};

class Contraction {
 public:
  Contraction(Expansion& expansion, const Equation& equation) : e_(expansion), equation_(equation) {}

  ValueId arrange(const Operand& operand, const Labels& order, const Shape& shape) {
    Ints permutation;
    Labels unplaced = operand.labels;
    for (const int64_t label : order) {
      const auto found = std::ranges::find(unplaced, label);
      permutation.push_back(found - unplaced.begin());
      *found = 0;
    }
    if (order == operand.labels) return e_.reshape(operand.value, shape);
    const ValueId unfolded = e_.reshape(operand.value, equation_.shape_of(operand.labels));
    return e_.reshape(e_.transpose(unfolded, permutation), shape);
  }

  Operand take_diagonals(Operand operand) {
    for (const int64_t label : Labels(operand.labels)) {
      const int64_t repeats = std::ranges::count(operand.labels, label);
      if (repeats == 1) continue;
      const Labels others = those_of(operand.labels, [&](int64_t other) { return other != label; });
      const Labels cube(repeats, label);
      const int64_t volume = equation_.count_of(cube);
      int64_t step = 0;
      for (const int64_t stride : strides_of(equation_.shape_of(cube))) step += stride;
      const ValueId rows = arrange(operand, joined(others, cube), {equation_.count_of(others), volume});
      operand = {e_("Slice", {rows, e_.ints({0}), e_.ints({volume}), e_.ints({1}), e_.ints({step})}),
                 joined(others, {label})};
    }
    return operand;
  }

  Operand sum_all_but(const Operand& operand, const Labels& needed) {
    Ints axes;
    for (size_t axis = 0; axis < operand.labels.size(); ++axis) {
      if (!has(needed, operand.labels[axis])) axes.push_back(static_cast<int64_t>(axis));
    }
    if (axes.empty()) return operand;
    return {e_("ReduceSum", {e_.reshape(operand.value, equation_.shape_of(operand.labels)), e_.ints(axes)}),
            those_of(operand.labels, [&](int64_t label) { return has(needed, label); })};
  }

  Operand multiply(Operand a, Operand b, const Labels& needed) {
    a = sum_all_but(a, joined(needed, b.labels));
    b = sum_all_but(b, joined(needed, a.labels));
    const Labels shared = those_of(a.labels, [&](int64_t label) { return has(b.labels, label); });
    const Labels batch = those_of(shared, [&](int64_t label) { return has(needed, label); });
    const Labels summed = those_of(shared, [&](int64_t label) { return !has(needed, label); });
    const Labels rows = those_of(a.labels, [&](int64_t label) { return !has(shared, label); });
    const Labels columns = those_of(b.labels, [&](int64_t label) { return !has(shared, label); });
    const auto matrices = [&](const Operand& operand, const Labels& down, const Labels& across) {
      Shape shape = {equation_.count_of(down), equation_.count_of(across)};
      if (!batch.empty()) shape.insert(shape.begin(), equation_.count_of(batch));
      return arrange(operand, joined(joined(batch, down), across), shape);
    };
    return {e_(summed.empty() ? "Mul" : "MatMul", {matrices(a, rows, summed), matrices(b, summed, columns)}),
            joined(joined(batch, rows), columns)};
  }

 private:
  Expansion& e_;
  const Equation& equation_;
};

void einsum(OpContext& op) {
  const DataType dtype = op.common_dtype();
  if (!Numbers::has(dtype)) refuse_type(dtype);
  const bool narrow = size_of(dtype) < size_of(DataType::Int32);  // which MatMul does not take
  const Equation equation(op);
  Expansion e(op);
  Contraction contraction(e, equation);

  std::map<int64_t, size_t> last_use;
  for (size_t index = 0; index < op.input_count(); ++index) {
    for (const int64_t label : equation.inputs[index]) last_use[label] = index;
  }
  Operand product{kNoValue, {}};
  for (size_t index = 0; index < op.input_count(); ++index) {
    Operand operand{narrow ? e.cast(e.input(index), DataType::Int32) : e.input(index), {}};
    for (int64_t axis = 0; axis < op.rank(index); ++axis) {
      if (op.shape(index)[axis] != 1) operand.labels.push_back(equation.inputs[index][axis]);
    }
    operand = contraction.take_diagonals(operand);
    Labels needed = equation.output;
    for (const auto& [label, last] : last_use) {
      if (last > index) needed.push_back(label);
    }
    product = index == 0 ? operand : contraction.multiply(product, operand, needed);
  }

  product = contraction.sum_all_but(product, equation.output);
  const Labels order = those_of(equation.output, [&](int64_t label) { return has(product.labels, label); });
  const ValueId result = contraction.arrange(product, order, equation.shape_of(equation.output));
  e.finish({narrow ? e.cast(result, dtype) : result});
}

const OperatorRows kRows{{"Einsum", 12, kVariadic, einsum, WidensHalves}};

}  // namespace
}  // namespace onnxrun
