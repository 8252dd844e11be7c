// Patterns that read like their formulas:
//
//   const Variable x;
//   const Pattern kSoftsign = x / (1 + call("Abs", x));
//   if (const auto found = match(editor, node, kSoftsign)) editor.become("Softsign", {(*found)[x]},
//   found->nodes);
//
// Sums and products match in any order, and a product however it is bracketed or written: with divisions by
// a constant, squares and cubes. Inner nodes match only if nothing else reads them.
#pragma once

#include <memory>

#include "optimize/editor.h"

namespace onnxrun {

class Pattern {
 public:
  Pattern(float number);  // a constant of one element, give or take how exporters round it

  struct Term;
  explicit Pattern(Term term);
  const Term& term() const { return *term_; }

 private:
  std::shared_ptr<const Term> term_;
};

// Any value, but the same one wherever it stands.
struct Variable : Pattern {
  Variable();
};

// Any constant of one element. In a product it stands for all the constant factors, and may be absent.
struct Number : Pattern {
  Number();
};

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);

// A node of this operator, whose first inputs match. Its parameters are the rule's to check.
Pattern call(std::string_view op, std::vector<Pattern> operands);
inline Pattern call(std::string_view op, const Pattern& operand) { return call(op, std::vector{operand}); }
// The same, though others may read it too.
Pattern shared(const Pattern& node);

class Match {
 public:
  ValueId operator[](const Variable& variable) const { return find(variable)->value; }
  float operator[](const Number& number) const { return find(number)->number; }
  const Node& node(const Pattern& call) const { return *find(call)->node; }

  Matched nodes;  // each before those that read it

 private:
  friend class Matcher;

  struct Binding {
    const Pattern::Term* term;
    ValueId value = kNoValue;
    float number = 0;
    const Node* node = nullptr;
  };

  const Binding* find(const Pattern& pattern) const;

  std::vector<Binding> bindings_;
};

std::optional<Match> match(const Editor& editor, const Node& node, const Pattern& pattern);

// For rules that no one formula describes.

// Whether the node is `op` on two operands, with NumPy's broadcasting.
bool is_binary(const Node* node, std::string_view op);

// The operands of a commutative node, both ways round; none if the node is not `op`.
std::vector<std::pair<ValueId, ValueId>> either_order(const Node* node, std::string_view op);

// coefficient * factors[0] * factors[1] * ...
struct Product {
  float coefficient = 1;
  ValueIds factors;
};

Product as_product(const Editor& editor, ValueId id, Matched& matched);

// Exporters round their constants differently.
bool is_about(float value, float wanted);

// The elements of a float32 constant; none for anything else.
std::vector<float> constant_floats(const Editor& editor, ValueId id);

}  // namespace onnxrun
